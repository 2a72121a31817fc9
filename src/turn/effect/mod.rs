//! What becomes of an effect once it has begun: its result, or the doubt, and its place in the history.

pub mod commit;

pub use crate::records::EffectOutcome;
use crate::{
    bot::Bot,
    ids::{ConversationId, EffectId, Nonce, Version},
    records::{
        Conflict, ConflictKind, Effect, JournalKind, NewEffect, Role, conversations, effects,
        history, journal, messages,
    },
    store::{Lock, Result, Tx},
    support::time::SECOND,
    turn::{attempt::Attempt, question::Question},
};

/// A longer result is cut.
pub const MOST_RESULT_TOKENS: i64 = 4000;

pub fn begin(tx: &Tx, attempt: &Attempt, action: &NewEffect) -> Result<EffectId> {
    messages::set_acted_on(tx, attempt.conversation, attempt.covers, true)?;
    effects::insert(tx, attempt.conversation, attempt.generation, attempt.covers, action)
}

/// Marks an effect `Unsent`. The gate recorded it, but the turn was interrupted before the call
/// started.
pub fn withdraw(tx: &Tx, id: ConversationId, nonce: &Nonce) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    effects::with_nonce(tx, id, nonce)?.map_or(Ok(()), |effect| {
        end(
            tx,
            effect.id,
            EffectOutcome::Unsent,
            "its turn was overtaken or stopped just before the call",
        )
    })
}

/// A result that comes after the doubt was logged is still stored.
pub fn end(tx: &Tx, id: EffectId, outcome: EffectOutcome, result: &str) -> Result<()> {
    let Some(unlocked) = effects::get(tx, id)? else { return Ok(()) };
    tx.lock(Lock::Conversation(unlocked.conversation))?;
    let is_news = |effect: &Effect| {
        effect.outcome == EffectOutcome::Begun
            || (effect.outcome == EffectOutcome::InDoubt && outcome != EffectOutcome::InDoubt)
    };
    let Some(effect) = effects::get(tx, id)?.filter(is_news) else { return Ok(()) };
    if outcome == EffectOutcome::InDoubt {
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
    journal::add(tx, effect.conversation, JournalKind::Tool, &detail, result)?;
    let effect = Effect { outcome, result: result.into(), ..effect };
    effect
        .entry
        .map_or(Ok(()), |entry| history::rewrite(tx, effect.history, entry, &in_words(&effect)))
}

/// Puts the conversation's running effects in doubt, after their process has lost its lease.
pub fn doubt_abandoned(tx: &Tx, id: ConversationId) -> Result<()> {
    let abandoned =
        effects::open(tx, id)?.into_iter().filter(|effect| effect.outcome == EffectOutcome::Begun);
    abandoned.into_iter().try_for_each(|effect| {
        end(tx, effect.id, EffectOutcome::InDoubt, "its process ended or froze")
    })
}

/// Puts an effect in doubt once its deadline has passed. After `/stop` no lease is left to expire,
/// so nothing else would. It takes one effect per transaction, to keep locks in order.
pub fn doubt_overdue(tx: &Tx) -> Result<()> {
    let first = effects::overdue(tx, SECOND * 2)?.into_iter().next();
    first.map_or(Ok(()), |effect| {
        end(tx, effect.id, EffectOutcome::InDoubt, "no result came by its deadline")
    })
}

pub fn is_under_way(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    Ok(bot.settings.has_effects() && !effects::under_way(tx, id)?.is_empty())
}

/// What [`enter_in_history`] will lock.
pub fn locks(tx: &Tx, id: ConversationId) -> Result<Vec<Lock>> {
    Ok(effects::open(tx, id)?.iter().map(|effect| Lock::History(effect.history)).collect())
}

/// Appends the turn's effects to the history in which they began, after the question. The question
/// is appended first if the turn's ending has not done so.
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

/// An effect and its result, as later prompts show them.
pub fn in_words(effect: &Effect) -> String {
    match (effect.outcome, &effect.arguments) {
        (EffectOutcome::Committed, _) => "[The agent committed to acting on this]".into(),
        (outcome, arguments) => format!(
            "[For this you have already called {} with {}. The tool, not the person, answered:\n{}]",
            effect.tool,
            arguments.as_deref().unwrap_or("{}"),
            told(outcome, &effect.result)
        ),
    }
}

/// An effect's result, as the model gets it in answer to its call.
pub fn told(outcome: EffectOutcome, result: &str) -> String {
    match outcome {
        EffectOutcome::Done | EffectOutcome::Committed => result.into(),
        EffectOutcome::Failed => format!("Error: {result}"),
        EffectOutcome::Unsent => format!("Error, and not run: {result}"),
        EffectOutcome::Begun | EffectOutcome::InDoubt => {
            "The outcome is unknown: it may or may not have taken effect. Do not try again; tell the person so.".into()
        }
    }
}
