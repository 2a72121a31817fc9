//! Settings that are each well formed, but out of range or at odds with each other.

use anyhow::{bail, ensure};

use super::{Access, Endpoint, ModelSettings, OPENAI, Settings, Window};
use crate::{
    ids::{NoteName, Subject},
    settings::Knowledge,
    support::time::{DAY, HOUR, SECOND, Time},
};

pub fn check(settings: &Settings) -> anyhow::Result<()> {
    check_ids(settings)?;
    check_times(settings)?;
    check_models(settings)?;
    check_budget(settings)?;
    settings.knowledge.check()?;
    super::rooms::check(&settings.rooms)?;
    settings.tools.iter().try_for_each(|(name, server)| server.check(name))?;
    if let Some((name, _)) = settings.tools.iter().find(|(_, server)| !server.approve.is_empty()) {
        ensure!(
            settings.handoff.to.is_some(),
            "tools.{name}.approve has nobody to ask; set handoff.to to your operators' chat"
        );
    }
    if let (Some(agents), Some(admins)) = (settings.agent_token(), &settings.admin.token) {
        ensure!(
            !admins.matches(agents.expose().as_bytes()),
            "agent.token is the same as admin.token, and so would open everything; give it its own"
        );
    }
    ensure!(
        settings.welcome.as_ref().is_none_or(|welcome| !welcome.trim().is_empty()),
        "welcome is empty; leave it out to keep the usual greeting"
    );
    let limits = &settings.limits;
    for (key, is_zero) in [
        ("model.max_concurrent", settings.model.slots() == 0),
        ("limits.waiting_messages", limits.waiting_messages == 0),
        ("limits.messages_per_minute", limits.messages_per_minute == 0),
        ("limits.answer_characters", limits.answer_characters == 0),
    ] {
        ensure!(!is_zero, "{key} is 0, so nobody would be answered; set it to 1 or more");
    }
    let access = &settings.access;
    if let Some(both) =
        access.owners.iter().chain(&access.allow).find(|id| access.deny.contains(id))
    {
        bail!("{both} is in access.deny, and in access.allow or access.owners; take it out of one");
    }
    for (key, names) in
        [("pinned", &settings.notes.pinned), ("published", &settings.notes.published)]
    {
        for name in names {
            name.parse::<NoteName>()
                .map_err(|fault| anyhow::anyhow!("notes.{key}: `{name}`: {fault}"))?;
        }
    }
    Ok(())
}

/// Only the commands that ask a model need its name.
pub fn check_model_name(settings: &Settings) -> anyhow::Result<()> {
    let model = &settings.model;
    ensure!(
        settings.agent.is_some() || model.name.is_some() || model.endpoint().base_url == OPENAI,
        "model.name is not set; name a model that your server has, there or in LULLBOT_MODEL"
    );
    Ok(())
}

/// What works, but may not be what the owner meant.
pub fn warnings(settings: &Settings) -> Vec<String> {
    let embeddings = settings.embedder().map(|_| settings.embeddings.as_model());
    let tables = [
        ("embeddings", embeddings.as_ref()),
        ("model.fallback", settings.model.fallback.as_deref()),
        ("transcription", settings.transcription.as_ref()),
    ];
    let warn = |(name, table): (_, Option<&ModelSettings>)| {
        table?.lacks_key_beside(&settings.model.endpoint()).then(|| {
            format!("{name} is on another server, and is sent no API key; set {name}.api_key, or \"\" if it needs none")
        })
    };
    let mut warnings: Vec<_> = tables.into_iter().filter_map(warn).collect();
    if settings.knowledge.tokens > Knowledge::default().tokens
        && settings.passage_tokens(settings.prompt_limit()) < settings.knowledge.tokens.into()
    {
        warnings.push(format!(
            "knowledge.tokens is over two fifths of a prompt, so passages get {}; raise model.context_tokens",
            settings.passage_tokens(settings.prompt_limit())
        ));
    }
    if let Some(agent) = &settings.agent {
        if !settings.tools.is_empty() {
            warnings.push("[tools] are for a model, and are not used: an agent has its own".into());
        }
        if settings.knowledge.folder.is_some() {
            warnings.push(
                "knowledge.folder is for a model, and is not used: an agent gets only the chat"
                    .into(),
            );
        }
        if agent.interruptible && (agent.token.is_none() || settings.admin.listen.is_none()) {
            warnings.push("the agent cannot commit without agent.token and admin.listen; if it books or pays, set both, or agent.interruptible = false".into());
        }
    }
    warnings
}

fn check_ids(settings: &Settings) -> anyhow::Result<()> {
    let Access { owners, allow, deny, .. } = &settings.access;
    let rooms = &settings.rooms.keys().cloned().collect();
    for (key, ids) in [
        ("access.owners", owners),
        ("access.allow", allow),
        ("access.deny", deny),
        ("rooms", rooms),
        (
            "operators",
            &Vec::from_iter(settings.rooms.values().flat_map(|room| room.operators.clone())),
        ),
        ("handoff.to", &Vec::from_iter(settings.handoff.to.clone())),
    ] {
        for Subject(id) in ids {
            if Subject::parse(id, settings.platforms()).is_ok() {
                continue;
            }
            let (place, written) = settings.source.find_id(key, id);
            if let Err(fix) = Subject::parse(&written, settings.platforms()) {
                bail!("{place}: {key}: {fix}");
            }
        }
    }
    Ok(())
}

fn check_times(settings: &Settings) -> anyhow::Result<()> {
    let debounce = settings.debounce;
    if let Window::Fixed(window) = debounce.window {
        ensure!(
            window <= debounce.max_wait,
            "debounce.window is longer than debounce.max_wait; shorten the one or lengthen the other"
        );
    }
    ensure!(
        (SECOND..=HOUR).contains(&settings.lease.ttl),
        "lease.ttl must be between \"1s\" and \"1h\"; it is how long a crashed process holds a turn"
    );
    ensure!(
        settings.handoff.resume_after.is_none_or(|wait| wait >= SECOND),
        "handoff.resume_after leaves an operator no time; write one such as \"30m\", or \"never\""
    );
    ensure!(
        settings
            .handoff
            .hours
            .iter()
            .all(|hours| hours.next_open(Time::now(), &settings.time_zone()).is_some()),
        "handoff.hours has no open time in the coming year"
    );
    ensure!(
        settings.retention.is_none_or(|retention| retention >= DAY * 2),
        "retention must be \"2d\" or more, so that a redelivered message is still recognised"
    );
    Ok(())
}

fn check_models(settings: &Settings) -> anyhow::Result<()> {
    let model = &settings.model;
    let first = model.endpoint();
    check_endpoint("model", &first)?;

    for (table, inheriting) in [
        ("model.fallback", model.fallback.as_deref()),
        ("transcription", settings.transcription.as_ref()),
    ] {
        let Some(inheriting) = inheriting else { continue };
        check_endpoint(table, &inheriting.over(&first))?;
        ensure!(
            inheriting.fallback.is_none() && inheriting.max_concurrent.is_none(),
            "{table} cannot have `fallback` or `max_concurrent`; they belong in [model]"
        );
    }
    ensure!(
        settings.transcription.as_ref().is_none_or(|table| table.name.is_some()),
        "transcription.name is not set; name a speech model, such as \"whisper-1\""
    );
    let embeddings = &settings.embeddings;
    match embeddings.over(&first) {
        Some(endpoint) => check_endpoint("embeddings", &endpoint)?,
        None => ensure!(
            !embeddings.enabled.unwrap_or(embeddings.base_url.is_some()),
            "embeddings.name is not set; name a model of embeddings that the server has, such as \"bge-m3\""
        ),
    }
    Ok(())
}

fn check_endpoint(table: &str, endpoint: &Endpoint) -> anyhow::Result<()> {
    endpoint.header_map().map_err(|fault| anyhow::anyhow!("{table}.{fault}"))?;
    for key in ["model", "messages", "stream", "tools"] {
        ensure!(
            !endpoint.extra.contains_key(key),
            "{table}.extra cannot set `{key}`, which the bot fills in"
        );
    }
    ensure!(!endpoint.name.is_empty(), "{table}.name is empty; name a model");
    ensure!(
        endpoint.prompt_limit() >= 256,
        "{table}.context_tokens leaves under 256 tokens for the prompt; raise it, or lower \
         {table}.max_output_tokens"
    );
    ensure!(
        !endpoint.base_url.ends_with("/chat/completions"),
        "{table}.base_url is one route's address; take /chat/completions off its end"
    );
    Ok(())
}

fn check_budget(settings: &Settings) -> anyhow::Result<()> {
    let (budget, embedder) = (&settings.budget, settings.embeddings.as_model().name);
    for (name, price) in &settings.prices {
        ensure!(
            price.output.is_some() || Some(name) == embedder.as_ref(),
            "prices.\"{name}\" needs `output` too"
        );
    }
    ensure!(
        [budget.daily_tokens, budget.monthly_tokens].iter().flatten().all(|tokens| *tokens >= 0),
        "budget.daily_tokens and budget.monthly_tokens cannot be negative; leave out what has no limit"
    );
    if budget.daily_money.or(budget.monthly_money).is_none() {
        return Ok(());
    }
    if settings.agent.is_some() {
        ensure!(
            settings.prices.contains_key("agent"),
            "a budget in money needs prices; add [prices.agent] with `input` and `output`"
        );
        return Ok(());
    }
    let first = settings.model.endpoint().name;
    let fallback = settings.model.fallback.iter().filter_map(|fallback| fallback.name.as_ref());
    let of_rooms = settings.rooms.values().filter_map(|room| room.model.as_ref());
    for name in [&first].into_iter().chain(fallback).chain(of_rooms) {
        ensure!(
            settings.prices.contains_key(name),
            "a budget in money needs prices; add [prices.\"{name}\"] with `input` and `output`"
        );
    }
    Ok(())
}
