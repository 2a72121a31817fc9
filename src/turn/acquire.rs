//! Step 2: take the lease of a conversation whose timer is due, and see what there is to do.

use super::{Attempt, ending, outage, settle};
use crate::{
    access::{self, Standing},
    bot::Bot,
    budget::{self, Exhausted},
    defences::Defence,
    ids::{ConversationId, Fence, HistoryId, MessageId},
    model::{ATTEMPTS, Candidate, Models},
    notes::{NoteAccess, queue},
    notices,
    phrases::Phrase,
    platform::{Address, Sent},
    prompt::{PromptParts, Question},
    records::{
        conflicts::{Conflict, ConflictKind, Waste},
        conversations::{self, Conversation},
        leases::{self, Lease},
        ledger::{self, Fate, Purpose},
        media,
        messages::{self, Outcome},
        outbox::{self, Lane},
        replies::{self, Reply},
        timers, versions,
    },
    store::{Lock, Result, Tx},
};

pub enum Work {
    Generate(Box<Plan>),
    Resume,
}

pub struct Plan {
    /// Counted from one.
    pub number: u32,
    pub model: Candidate,
    /// The room's own model, if it has one.
    pub of_room: Option<String>,
    pub brief: PromptParts,
    pub reach: NoteAccess,
    pub language: Option<String>,
    pub history: HistoryId,
    pub messages: usize,
    pub last_message: MessageId,
}

/// Returns nothing if the turn is not ours to take, or has ended without a model call.
pub fn acquire(
    tx: &Tx,
    bot: &Bot,
    models: &Models,
    id: ConversationId,
) -> Result<Option<(Attempt, Address, Work)>> {
    let settings = &bot.settings;
    if !tx.try_lock(Lock::Conversation(id))? {
        return Ok(None);
    }
    let is_due =
        timers::get(tx, id)?.is_some_and(|timer| timer.is_due(tx.now, settings.debounce.max_wait));
    let last = leases::get(tx, id)?;
    if !is_due || last.is_live(tx.now) || media::is_pending(tx, id)? {
        return Ok(None);
    }
    let Some(fence) = leases::take(tx, id, last.fence, &bot.worker, settings.lease.ttl)? else {
        return Ok(None);
    };
    timers::close_burst(tx, id, tx.now + settings.lease.ttl)?;

    let staged = replies::get(tx, id)?;
    if last.holder.is_some() {
        take_over(tx, bot, id, &last, staged.is_some())?;
    }
    let conversation = conversations::get(tx, id)?;
    let taken = match staged {
        Some(reply) => resume(tx, bot, id, fence, &reply)?,
        None => begin(tx, bot, models, &conversation, fence)?,
    };
    let Some((attempt, work)) = taken else { return Ok(None) };
    leases::assign(tx, id, attempt.covers, attempt.generation)?;
    if !Defence::LeaseThroughGeneration.is_up() {
        leases::renew(tx, id, std::time::Duration::ZERO)?;
        timers::retry_after(tx, id, crate::time::SECOND)?;
    }
    Ok(Some((attempt, conversation.address, work)))
}

/// Accounts for a holder that never let go.
fn take_over(tx: &Tx, bot: &Bot, id: ConversationId, last: &Lease, has_staged: bool) -> Result<()> {
    let (waste, detail) = match last.generation {
        Some(generation) if !has_staged => (
            budget::book(tx, &bot.settings, generation, Fate::Crashed, None)?,
            "its generation was lost",
        ),
        _ => {
            let attempts = versions::get(tx, id)?.attempts;
            versions::set_attempts(tx, id, attempts + 1)?;
            (Waste::default(), "its staged reply was kept")
        }
    };
    let detail = format!("a holder stopped renewing its lease; {detail}");
    let conflict =
        Conflict::new(ConflictKind::LeaseExpired, id, &detail).of(last.generation).wasting(waste);
    Conflict { fence: Some(last.fence), ..conflict }.log(tx)
}

fn resume(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    fence: Fence,
    reply: &Reply,
) -> Result<Option<(Attempt, Work)>> {
    let versions = versions::get(tx, id)?;
    let covers = if Defence::CoveredVersion.is_up() { reply.covers } else { versions.current };
    let attempt = Attempt { conversation: id, fence, generation: reply.generation, covers };
    if let Some(part) = outbox::first(tx, id, Lane::Reply)?.filter(|part| part.is_sending) {
        let unknown = Sent::Unknown("its process ended or froze while sending it".into());
        if matches!(settle(tx, bot, &attempt, &part, &unknown)?, settle::Next::Done) {
            return Ok(None);
        }
    }
    // A reply that keeps killing its sender must not do so for ever.
    if versions.attempts > ATTEMPTS * 2 {
        let waste = budget::book(tx, &bot.settings, reply.generation, Fate::Crashed, None)?;
        ending::give_up(
            tx,
            bot,
            id,
            covers,
            ending::Cause::plain("sending it crashed again and again"),
            waste,
        )?;
        return Ok(None);
    }
    Ok(Some((attempt, Work::Resume)))
}

fn begin(
    tx: &Tx,
    bot: &Bot,
    models: &Models,
    conversation: &Conversation,
    fence: Fence,
) -> Result<Option<(Attempt, Work)>> {
    let id = conversation.id;
    let versions = versions::get(tx, id)?;
    let (covers, number) = (versions.current, versions.attempts + 1);
    let waiting = messages::waiting(tx, id)?;
    let Some(last_message) = waiting.last().map(|message| message.id) else {
        // All was deleted, and the turn ends in silence.
        return ending::finish(tx, id, covers, Outcome::Deleted).map(|_| None);
    };
    let standing = access::standing_in(tx, bot, conversation)?;
    if standing == Standing::Denied {
        return ending::finish(tx, id, covers, Outcome::Denied).map(|_| None);
    }
    if conversation.is_being_erased {
        return ending::release(tx, id, crate::time::SECOND).map(|_| None);
    }
    if number > ATTEMPTS {
        let cause = ending::Cause::plain("its last attempt ended in a crash");
        return ending::give_up(tx, bot, id, covers, cause, Waste::default()).map(|_| None);
    }
    if number > 1 && queue::must_wait(tx, id)? {
        return ending::release(tx, id, queue::PATIENCE).map(|_| None);
    }

    let of_room = bot.model(conversation).map(String::from);
    let Some(model) = models.choose(number, of_room.as_deref()) else {
        return outage::wait_out(tx, bot, id, covers, outage::LOOK_AGAIN).map(|_| None);
    };
    let limit = models.server(model.rank).prompt_limit();
    let question = Question::merge(tx, &waiting, conversation.speaker(), limit)?;
    let is_owner = standing == Standing::Owner;
    if let Some((outcome, words)) = refusal(tx, bot, conversation, is_owner, &question)? {
        notices::tell(tx, id, &words, conversation.address.is_group.then_some(last_message))?;
        return ending::finish(tx, id, covers, outcome).map(|_| None);
    }

    let reach = NoteAccess { own: bot.id().subject(&conversation.address.chat).into(), is_owner };
    let brief = PromptParts::gather(tx, bot, conversation, &reach, question, limit)?;

    // Counted before it is made, so that a crash spends it too.
    versions::set_attempts(tx, id, number)?;
    let generation = ledger::open(tx, id, Purpose::Reply, &model.name, brief.estimate(limit))?;
    let plan = Plan {
        number,
        model,
        of_room,
        brief,
        reach,
        language: conversation.language.clone(),
        history: conversation.history,
        messages: waiting.len(),
        last_message,
    };
    Ok(Some((
        Attempt { conversation: id, fence, generation, covers },
        Work::Generate(Box::new(plan)),
    )))
}

/// Why the model is not to be asked, in words for the person.
fn refusal(
    tx: &Tx,
    bot: &Bot,
    conversation: &Conversation,
    is_owner: bool,
    question: &Question,
) -> Result<Option<(Outcome, String)>> {
    let voice = bot.phrases.voice(conversation.language.as_deref());
    Ok(match budget::exhausted(tx, &bot.settings.budget, &conversation.person, is_owner)? {
        Some(Exhausted::Allowance) => Some((Outcome::OverBudget, voice.say(Phrase::OverAllowance))),
        Some(Exhausted::Cap) => Some((Outcome::OverBudget, voice.say(Phrase::OverCap))),
        None if question.is_readable => None,
        None if question.remarks.is_empty() => {
            Some((Outcome::Unreadable, voice.say(Phrase::Unreadable)))
        }
        None => Some((Outcome::Unreadable, question.remarks_in(&voice).join("\n"))),
    })
}
