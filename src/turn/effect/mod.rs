//! What becomes of an effect once it has begun: its result, or the doubt, and its place in the history.

pub mod commit;

pub use crate::records::effects::Outcome;
use crate::{
    bot::Bot,
    ids::{ConversationId, EffectId, Nonce, Version},
    records::{
        conflicts::{Conflict, ConflictKind},
        conversations, effects,
        effects::{Action, Effect},
        history,
        history::Role,
        journal,
        journal::Kind,
        messages,
    },
    store::{Lock, Result, Tx},
    time::SECOND,
    turn::{attempt::Attempt, question::Question},
};

pub fn begin(tx: &Tx, attempt: &Attempt, action: &Action) -> Result<EffectId> {
    messages::set_acted_on(tx, attempt.conversation, attempt.covers, true)?;
    effects::insert(tx, attempt.conversation, attempt.generation, attempt.covers, action)
}

/// For an effect that the gate may have recorded as its turn was being ended. Its call was never made.
pub fn withdraw(tx: &Tx, id: ConversationId, nonce: &Nonce) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    effects::with_nonce(tx, id, nonce)?.map_or(Ok(()), |effect| {
        end(
            tx,
            effect.id,
            Outcome::Unsent,
            "its turn was overtaken or stopped just before the call",
        )
    })
}

/// A result that comes after the doubt was logged is still stored.
pub fn end(tx: &Tx, id: EffectId, outcome: Outcome, result: &str) -> Result<()> {
    let Some(unlocked) = effects::get(tx, id)? else { return Ok(()) };
    tx.lock(Lock::Conversation(unlocked.conversation))?;
    let is_news = |effect: &Effect| {
        effect.outcome == Outcome::Begun
            || (effect.outcome == Outcome::InDoubt && outcome != Outcome::InDoubt)
    };
    let Some(effect) = effects::get(tx, id)?.filter(is_news) else { return Ok(()) };
    if outcome == Outcome::InDoubt {
        let detail = format!("{} may or may not have taken effect: {result}", effect.tool);
        Conflict::new(ConflictKind::InDoubt, effect.conversation, &detail)
            .of(effect.generation)
            .log(tx)?;
    }
    let result = if effect.arguments.is_some() { result } else { "" };
    effects::end(tx, id, outcome, result)?;
    let took = tx.now.since(effect.began_at).as_secs_f64();
    let detail =
        format!("{}: {} after {took:.1} s", effect.tool, <&str>::from(outcome).replace('_', " "));
    journal::add(tx, effect.conversation, Kind::Tool, &detail, result)?;
    let effect = Effect { outcome, result: result.into(), ..effect };
    effect
        .entry
        .map_or(Ok(()), |entry| history::rewrite(tx, effect.history, entry, &in_words(&effect)))
}

/// For a turn whose holder has stopped renewing its lease.
pub fn doubt_abandoned(tx: &Tx, id: ConversationId) -> Result<()> {
    let abandoned =
        effects::open(tx, id)?.into_iter().filter(|effect| effect.outcome == Outcome::Begun);
    abandoned
        .into_iter()
        .try_for_each(|effect| end(tx, effect.id, Outcome::InDoubt, "its process ended or froze"))
}

/// For an effect that has no lease to show that its process is gone, as after `/stop`. It takes one
/// in a transaction, for the order of locks.
pub fn doubt_overdue(tx: &Tx) -> Result<()> {
    let first = effects::overdue(tx, SECOND * 2)?.into_iter().next();
    first.map_or(Ok(()), |effect| {
        end(tx, effect.id, Outcome::InDoubt, "no result came by its deadline")
    })
}

pub fn is_under_way(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    Ok(bot.settings.has_effects() && !effects::under_way(tx, id)?.is_empty())
}

/// What [`enter_in_history`] will lock.
pub fn locks(tx: &Tx, id: ConversationId) -> Result<Vec<Lock>> {
    Ok(effects::open(tx, id)?.iter().map(|effect| Lock::History(effect.history)).collect())
}

/// As a turn ends, however it does, its effects go after its question, in the history where they began.
pub fn enter_in_history(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    let open = if bot.settings.has_effects() { effects::open(tx, id)? } else { Vec::new() };
    let Some(first) = open.first() else { return Ok(()) };
    if !history::has_question(tx, id, turn)? {
        let question = Question::for_history(
            tx,
            bot,
            &conversations::get(tx, id)?,
            messages::of_turn(tx, id, turn)?,
        )?;
        question.map_or(Ok(()), |text| {
            history::append(tx, first.history, id.turn(turn), Role::Person, first.began_at, &text)
        })?;
    }
    open.iter().try_for_each(|effect| {
        let entry = history::insert(
            tx,
            effect.history,
            id.turn(turn),
            Role::Effect,
            effect.began_at,
            &in_words(effect),
        )?;
        effects::close(tx, effect.id, turn, entry)
    })
}

/// For a later prompt.
pub fn in_words(effect: &Effect) -> String {
    match (effect.outcome, &effect.arguments) {
        (Outcome::Committed, _) => "[The agent committed to acting on this]".into(),
        (outcome, arguments) => format!(
            "[For this you have already called {} with {}. The tool, not the person, answered:\n{}]",
            effect.tool,
            arguments.as_deref().unwrap_or("{}"),
            told(outcome, &effect.result)
        ),
    }
}

/// As the result of the model's call.
pub fn told(outcome: Outcome, result: &str) -> String {
    match outcome {
        Outcome::Done | Outcome::Committed => result.into(),
        Outcome::Failed => format!("Error: {result}"),
        Outcome::Unsent => format!("Error, and not run: {result}"),
        Outcome::Begun | Outcome::InDoubt => {
            "The outcome is unknown: it may or may not have taken effect. Do not try again; tell the person so.".into()
        }
    }
}
