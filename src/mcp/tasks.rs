//! Finds the tools that run only as MCP tasks, which the bot cannot call. rmcp drops that field from
//! a tool's listing, so `doctor` asks for the raw list in a session of its own.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::process::Process;
use crate::{net, settings::ToolServer};

const SESSION: &str = "mcp-session-id";

pub async fn tools_that_need_them(server: &ToolServer) -> anyhow::Result<Vec<String>> {
    let client = json!({ "name": "lullbot doctor", "version": env!("CARGO_PKG_VERSION") });
    let greeting =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let requests = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }),
    ];
    let listing = match &server.url {
        Some(url) => over_http(server, url.0.as_str(), &requests).await?,
        None => over_stdio(server, &requests).await?,
    };
    let tools = listing["result"]["tools"].as_array().into_iter().flatten();
    let needy = tools.filter(|tool| tool["execution"]["taskSupport"] == "required");
    Ok(needy.filter_map(|tool| tool["name"].as_str().map(String::from)).collect())
}

/// Both transports return the answer to the last request.
async fn over_http(server: &ToolServer, url: &str, requests: &[Value]) -> anyhow::Result<Value> {
    let (client, mut headers) = (net::client_for_one_try(url)?, server.header_map()?);
    headers.insert("accept", "application/json, text/event-stream".parse()?);
    let mut answer = None;
    for request in requests {
        let response = client.post(url).headers(headers.clone()).json(request).send().await?;
        if let Some(session) = response.headers().get(SESSION) {
            headers.insert(SESSION, session.clone());
        }
        let body = response.text().await?;
        let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
        answer = events.chain([body.as_str()]).find_map(|json| answer_to(request, json));
    }
    let _ = client.delete(url).headers(headers).send().await;
    Ok(answer.unwrap_or_default())
}

async fn over_stdio(server: &ToolServer, requests: &[Value]) -> anyhow::Result<Value> {
    let (process, (output, mut input)) = Process::start(server)?;
    let (mut lines, mut answer) = (BufReader::new(output).lines(), None);
    for request in requests {
        input.write_all(format!("{request}\n").as_bytes()).await?;
        answer = None;
        while answer.is_none()
            && request.get("id").is_some()
            && let Some(line) = lines.next_line().await?
        {
            answer = answer_to(request, &line);
        }
    }
    process.end().await;
    Ok(answer.unwrap_or_default())
}

fn answer_to(request: &Value, json: &str) -> Option<Value> {
    serde_json::from_str(json).ok().filter(|answer: &Value| answer["id"] == request["id"])
}
