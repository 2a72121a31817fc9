//! Makes the calls that operators have approved, as a turn begins. They need no model, so neither its outage, a budget
//! nor a hand-off holds them up.

use tokio::time::timeout;

use crate::{
    bot::{Bot, Phrase, access},
    ids::{ApprovalId, EffectId, Nonce},
    mcp::CallResult,
    notices::relay,
    records::{
        AccessLevel, Approval, ApprovalState, EffectOutcome, JournalKind, NewEffect, approvals,
        conversations, effects, journal,
    },
    store::{Result, Tx},
    support::time::SECOND,
    text::tokens,
    turn::{Attempt, Responder, approval, attempt::Step, effect, lease::Turn},
};

pub async fn carry_out(turn: &Turn<'_>, responder: &dyn Responder) -> Step<()> {
    let (store, id) = (turn.context.store, turn.attempt.conversation);
    if !store.bot.settings.has_approvals() {
        return Ok(());
    }
    for approval in store.read(move |tx, _| approvals::of(tx, id)).await.unwrap_or_default() {
        match approval.state {
            ApprovalState::Approved => call(turn, responder, &approval).await?,
            ApprovalState::Called => {}
            _ => continue,
        }
        turn.step(move |tx, bot, attempt| report(tx, bot, attempt, approval.id).map(Ok)).await?;
    }
    Ok(())
}

async fn call(
    turn: &Turn<'_>,
    responder: &dyn Responder,
    Approval { id, wanted, .. }: &Approval,
) -> Step<()> {
    let server = responder.tool_server(&wanted.server);
    if let Some(server) = server {
        turn.watching(server.until_started(SECOND * 30)).await?;
    }
    let most_time = server.map_or(SECOND, |server| server.settings().timeout);
    let (tool, arguments) = (wanted.name.clone(), wanted.written_arguments());
    let (id, action) = (
        *id,
        NewEffect {
            nonce: Nonce::random(),
            tool,
            arguments,
            outcome: EffectOutcome::Begun,
            most_time,
        },
    );
    turn.unmade_effect.set(Some(action.nonce.clone()));
    let begun = turn
        .step_while_hearing(move |tx: &Tx, bot: &Bot, attempt: &Attempt| {
            begin(tx, bot, attempt, id, &action).map(Ok)
        })
        .await?;
    turn.unmade_effect.set(None);
    let Some(effect) = begun else { return Ok(()) };
    let result = match server {
        Some(server) => {
            timeout(
                most_time,
                server.call(&wanted.tool, wanted.arguments.clone(), wanted.meta.clone()),
            )
            .await
        }
        None => Ok(CallResult::Unsent("its server is no longer set up".into())),
    };
    let (outcome, result) = match result.unwrap_or(CallResult::Unknown("it took too long".into())) {
        CallResult::Done(output) if output.pictures.is_empty() => {
            (EffectOutcome::Done, output.text)
        }
        CallResult::Done(output) => {
            (EffectOutcome::Done, output.text + "\n[Its pictures are left out]")
        }
        CallResult::Failed(text) => (EffectOutcome::Failed, text),
        CallResult::Unsent(cause) => (EffectOutcome::Unsent, cause),
        CallResult::Unknown(cause) => (EffectOutcome::InDoubt, cause),
    };
    let result = tokens::ends(&result, effect::MOST_RESULT_TOKENS).into_owned();
    let _ = turn.context.store.commit(move |tx, _| effect::end(tx, effect, outcome, &result)).await;
    Ok(())
}

/// The gate. Returns nothing if the call is not to be made.
fn begin(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    id: ApprovalId,
    action: &NewEffect,
) -> Result<Option<EffectId>> {
    // `step_while_hearing` may run this twice. The first run's record is ours by its nonce, and its call was never made.
    let own = effects::with_nonce(tx, attempt.conversation, &action.nonce)?;
    own.iter().try_for_each(|own| effects::delete(tx, own.id))?;
    let is_due = |approval: &Approval| approval.state == ApprovalState::Approved || own.is_some();
    let Some(approval) = approvals::get(tx, id)?.filter(is_due) else { return Ok(None) };
    if access::level_in(tx, bot, &conversations::get(tx, attempt.conversation)?)?
        == AccessLevel::Denied
    {
        approvals::save(tx, &Approval { state: ApprovalState::Refused, effect: None, ..approval })?;
        return relay::say(
            tx,
            bot,
            attempt.conversation,
            Phrase::RequestNotMade.with("number", id),
        )
        .map(|()| None);
    }
    if approval::is_overtaken(tx, attempt.conversation, approval.seen)? {
        return approval::ask_again(tx, bot, &approval, approval.seen).map(|()| None);
    }
    if own.is_none() {
        journal::add(
            tx,
            attempt.conversation,
            JournalKind::Tool,
            &format!("{} began", action.tool),
            &action.arguments,
        )?;
    }
    let effect = Some(effects::insert(tx, attempt.conversation, None, attempt.covers, action)?);
    approvals::save(tx, &Approval { state: ApprovalState::Called, effect, ..approval })
        .map(|()| effect)
}

/// Once the call has ended, makes that a part of this turn's question. The operators hear of a success only if they have the conversation.
fn report(tx: &Tx, bot: &Bot, attempt: &Attempt, id: ApprovalId) -> Result<()> {
    let Some(approval) =
        approvals::get(tx, id)?.filter(|approval| approval.state == ApprovalState::Called)
    else {
        return Ok(());
    };
    let effect = approval.effect.map(|effect| effects::get(tx, effect)).transpose()?.flatten();
    let for_operators = match effect.map(|effect| effect.outcome) {
        Some(EffectOutcome::Begun) => return Ok(()),
        Some(EffectOutcome::Done) => conversations::get(tx, attempt.conversation)?
            .is_with_people
            .then_some(Phrase::RequestMade),
        Some(EffectOutcome::Failed | EffectOutcome::Unsent) => Some(Phrase::RequestNotMade),
        _ => Some(Phrase::ApprovedInDoubt),
    };
    for_operators.map_or(Ok(()), |phrase| {
        relay::say(tx, bot, attempt.conversation, phrase.with("number", id))
    })?;
    approvals::save(tx, &Approval { state: ApprovalState::Done, ..approval.clone() })?;
    approval::tell_model(
        tx,
        &approval,
        "The staff have approved it, and you have the tool's answer.",
        attempt.covers,
    )
}
