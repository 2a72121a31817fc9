//! Checks of the programs that act for the bot: the agent, and the tool servers.

use std::net::SocketAddr;

use tokio::time::timeout;

use crate::{
    admin,
    mcp::{McpServer, ServerState, tasks},
    model::Definition,
    platform::Finding::{self, Failure, Fine, Warning},
    respond::{
        agent::{Agent, AgentAnswer, AgentError, AgentRequest, client::Http},
        model::tools::mcp::define,
    },
    settings::{self, Settings},
    support::time::SECOND,
    text::tokens,
};

/// Makes one call, which is marked as a test.
pub async fn check_agent(settings: &settings::Agent, listen: Option<SocketAddr>) -> Finding {
    let agent = match Http::new(settings) {
        Ok(agent) => agent,
        Err(error) => return Failure(error.to_string()),
    };
    let (request, stand_in) = (AgentRequest::test(), admin::stand_in(listen).await);
    let answer = tokio::select! {
        answer = agent.call(&request) => answer,
        never = stand_in => match never {},
    };
    match answer {
        Ok(AgentAnswer { hand_off: Some(_), .. }) => Fine("it answers with a hand-off".into()),
        Ok(AgentAnswer { text, enclosures, .. })
            if text.is_empty() && enclosures == Default::default() =>
        {
            Warning("it answers the test call with 204, which people would get as silence".into())
        }
        Ok(AgentAnswer { text, .. }) => Fine(format!("it answers: {}", tokens::head(&text, 30))),
        Err(fault @ AgentError::Unreachable(_)) => {
            Failure(format!("{fault}; check that it is running, and agent.url"))
        }
        Err(fault) => Failure(fault.to_string()),
    }
}

/// Lists its tools, and calls none.
pub async fn check_tools(settings: &Settings, server: &dyn McpServer) -> Vec<Finding> {
    server.until_started(SECOND * 30).await;
    let (tools, own) = match server.state() {
        ServerState::Up(tools) => (tools, server.settings()),
        ServerState::Down { cause, .. } => return vec![Failure(cause)],
        ServerState::Starting => {
            return vec![Failure(
                "it has not answered in 30 s; check that `command` or `url` is an MCP server"
                    .into(),
            )];
        }
    };
    let need_tasks = timeout(SECOND * 15, tasks::tools_that_need_them(own)).await;
    let need_tasks = need_tasks.ok().and_then(Result::ok).unwrap_or_default();
    let mut findings: Vec<_> = (tools.iter())
        .map(|tool| {
            if need_tasks.contains(&tool.name) {
                return Warning(format!("{}: it runs only as an MCP task, so every call by the bot is refused; have its server allow plain calls, or keep it out of `everyone`", tool.name));
            }
            let who =
                if tool.is_for_everyone(own) { "everyone" } else { "owners only, in private" };
            Fine(format!(
                "{}: {who}; {}",
                tool.name,
                match tool.is_read_only(own) {
                    _ if tool.needs_approval(own, &tools) => "an effect, after an operator's approval",
                    true => "read-only",
                    false => "an effect",
                }
            ))
        })
        .collect();
    findings.extend(tools.is_empty().then(|| Warning("it has no tools".into())));
    for (key, names) in [
        ("everyone", &own.everyone[..]),
        ("approve", &own.approve[..]),
        ("read_only", own.read_only.as_deref().unwrap_or_default()),
    ] {
        let strays = names.iter().filter(|name| tools.iter().all(|tool| tool.name != **name));
        findings.extend(
            strays.map(|name| {
                Warning(format!("`{key}` names {name}, which the server does not have"))
            }),
        );
    }
    let definitions: Vec<_> = tools.iter().map(|tool| define(&tool.name, tool)).collect();
    let (size, room) = (Definition::tokens(&definitions), settings.prompt_limit() / 2);
    if size > room {
        findings.push(Warning(format!("its tools take about {size} tokens and a prompt has room for {room}, so the last are left out; raise model.context_tokens")));
    }
    findings
}
