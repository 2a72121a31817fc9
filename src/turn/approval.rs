//! A call that an operator must approve. Its request is held until the reply's gate. A yes names what the operator
//! saw, and is checked twice: as it comes, and at the gate of the call, in [`acting::approved`](super::acting::approved).

use std::time::Duration;

use super::{effect, handoff, receive};
use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::{ApprovalId, ConversationId, Subject, Version},
    notices::{self, relay},
    records::{
        Approval, ApprovalState, EffectOutcome, JournalKind, Shown, WantedCall,
        approvals::{self, Seen},
        conversations, effects, journal, messages, timers,
    },
    store::{Lock, Result, Tx},
    support::{defences::Defence, time::DAY},
};

const MOST_OPEN: usize = 10;

pub enum Decision<'a> {
    Approve,
    Refuse { reason: &'a str },
}

/// What the model is told in place of a new request, if the call needs none or may have none. `held` are those of its
/// generation so far.
pub fn in_place_of_request(
    tx: &Tx,
    id: ConversationId,
    wanted: &WantedCall,
    held: usize,
) -> Result<Option<String>> {
    let written = Some(wanted.written_arguments());
    let mut made =
        effects::open(tx, id)?.into_iter().filter(|made| made.outcome != EffectOutcome::Unsent);
    if let Some(made) = made.find(|made| made.tool == wanted.name && made.arguments == written) {
        return Ok(Some(
            effect::told(made.outcome, &made.result)
                + "\n[Not run again: this is the result of the approved call.]",
        ));
    }
    let (all, now) = (approvals::of(tx, id)?, approvals::seen_now(tx, id)?);
    let is_final = |old: &Approval| {
        matches!(old.state, ApprovalState::Refused | ApprovalState::Lapsed) && old.seen == now
    };
    Ok(if all.iter().any(|old| old.wanted.is_same_as(wanted) && is_final(old)) {
        Some("Refused, and not run: the staff have not approved this. Tell the person so.".into())
    } else if held + all.iter().filter(|old| old.state == ApprovalState::Open).count() >= MOST_OPEN
    {
        Some(format!(
            "Refused, and not run: {MOST_OPEN} requests of this person wait for the staff already."
        ))
    } else {
        None
    })
}

/// Asks the operators, as the reply passes the gate. A call that is asked for already gets no second request.
pub(super) fn request(tx: &Tx, bot: &Bot, id: ConversationId, wanted: &WantedCall) -> Result<()> {
    let is_pending = |old: &Approval| {
        matches!(old.state, ApprovalState::Open | ApprovalState::Approved | ApprovalState::Called)
    };
    if approvals::of(tx, id)?.iter().any(|old| is_pending(old) && old.wanted.is_same_as(wanted)) {
        return Ok(());
    }
    let approval = approvals::add(tx, id, wanted)?;
    note(tx, &approval, "the operators were asked", &wanted.written_arguments())?;
    show(tx, bot, &approval, None)
}

/// Sends a request as a new message. `since` is what its last message showed.
pub fn ask_again(tx: &Tx, bot: &Bot, approval: &Approval, since: Seen) -> Result<()> {
    let seen = approvals::seen_now(tx, approval.conversation)?;
    let approval = &Approval { state: ApprovalState::Open, seen, effect: None, ..approval.clone() };
    approvals::save(tx, approval)?;
    note(
        tx,
        approval,
        if seen == since {
            "the operators were asked again"
        } else {
            "the operators were asked again, since the person had written"
        },
        "",
    )?;
    show(tx, bot, approval, Some(since))
}

fn show(tx: &Tx, bot: &Bot, approval: &Approval, since: Option<Seen>) -> Result<()> {
    let is_private =
        handoff::is_owners_own(tx, bot, &conversations::get(tx, approval.conversation)?)?;
    relay::request(tx, bot, approval, since, !is_private)
}

pub(super) fn is_overtaken(tx: &Tx, id: ConversationId, seen: Seen) -> Result<bool> {
    Ok(approvals::seen_now(tx, id)? != seen && Defence::ApprovalGate.is_up())
}

/// Returns what the operator is told.
pub fn decide(
    tx: &Tx,
    bot: &Bot,
    shown: Shown,
    decision: &Decision,
    by: &Subject,
) -> Result<FilledPhrase> {
    let say = |phrase: Phrase| Ok(phrase.with("number", shown.approval));
    let Some(approval) = approvals::get(tx, shown.approval)? else {
        return say(Phrase::RequestClosed);
    };
    match (approval.state, decision) {
        (ApprovalState::Open, _) if has_lapsed(tx, &approval) => {
            lapse(tx, bot, &approval).and(say(Phrase::RequestClosed))
        }
        // A no is in time for as long as the call has not begun.
        (ApprovalState::Open | ApprovalState::Approved, Decision::Refuse { reason }) => {
            note(tx, &approval, &format!("refused by {by}"), reason)?;
            let reason =
                if reason.is_empty() { String::new() } else { format!(" Their reason: {reason}") };
            close(
                tx,
                bot,
                &approval,
                ApprovalState::Refused,
                &format!("The staff have refused it, so it was not made.{reason}"),
            )?;
            say(Phrase::RequestRefused)
        }
        (ApprovalState::Open, Decision::Approve)
            if is_overtaken(tx, approval.conversation, shown.seen)? =>
        {
            // Another yes to the same old message needs no third request.
            if is_overtaken(tx, approval.conversation, approval.seen)? {
                ask_again(tx, bot, &approval, shown.seen)?;
            }
            say(Phrase::RequestOvertaken)
        }
        (ApprovalState::Open, Decision::Approve) => {
            approvals::save(
                tx,
                &Approval { state: ApprovalState::Approved, seen: shown.seen, ..approval.clone() },
            )?;
            note(tx, &approval, &format!("approved by {by}"), "")?;
            receive::open_window(tx, bot, approval.conversation, Duration::ZERO)?;
            say(Phrase::RequestApproved)
        }
        (ApprovalState::Approved | ApprovalState::Called | ApprovalState::Done, _) => {
            say(Phrase::RequestApprovedAlready)
        }
        (ApprovalState::Refused | ApprovalState::Lapsed, _) => say(Phrase::RequestClosed),
    }
}

/// The requests that nothing else will move on: those that have lapsed, and approved ones whose turn was stopped.
pub fn neglected(tx: &Tx) -> Result<Vec<ApprovalId>> {
    let mut neglected = Vec::new();
    for approval in approvals::unfinished(tx)? {
        let is_neglected = match approval.state {
            ApprovalState::Open => has_lapsed(tx, &approval),
            _ => timers::get(tx, approval.conversation)?.is_none(),
        };
        neglected.extend(is_neglected.then_some(approval.id));
    }
    Ok(neglected)
}

pub fn move_on(tx: &Tx, bot: &Bot, id: ApprovalId) -> Result<()> {
    let Some(unlocked) = approvals::get(tx, id)? else { return Ok(()) };
    tx.lock(Lock::Conversation(unlocked.conversation))?;
    match approvals::get(tx, id)?.filter(|approval| approval.state == unlocked.state) {
        Some(approval) if approval.state == ApprovalState::Open && has_lapsed(tx, &approval) => {
            lapse(tx, bot, &approval)
        }
        Some(approval)
            if matches!(approval.state, ApprovalState::Approved | ApprovalState::Called) =>
        {
            receive::open_window(tx, bot, approval.conversation, Duration::ZERO).map(drop)
        }
        _ => Ok(()),
    }
}

/// For the first start from a backup: a request that is open there may have been approved and made since.
pub fn close_in_doubt(tx: &Tx, bot: &Bot, approval: &Approval) -> Result<()> {
    approvals::save(tx, &Approval { state: ApprovalState::Lapsed, ..approval.clone() })?;
    note(tx, approval, "closed, since the database is from a backup", "")?;
    relay::say(
        tx,
        bot,
        approval.conversation,
        Phrase::RequestRestored.with("number", approval.id),
    )?;
    notices::say(tx, bot, approval.conversation, Phrase::Restored)
}

fn has_lapsed(tx: &Tx, approval: &Approval) -> bool {
    tx.now.since(approval.at) >= DAY
}

fn lapse(tx: &Tx, bot: &Bot, approval: &Approval) -> Result<()> {
    note(tx, approval, "nobody decided within a day", "")?;
    relay::say(tx, bot, approval.conversation, Phrase::RequestLapsed.with("number", approval.id))?;
    close(
        tx,
        bot,
        approval,
        ApprovalState::Lapsed,
        "Nobody has approved it within a day, so it was not made.",
    )
}

/// Ends a request whose call is not made, and starts the turn in which the person is told.
fn close(tx: &Tx, bot: &Bot, approval: &Approval, state: ApprovalState, words: &str) -> Result<()> {
    approvals::save(
        tx,
        &Approval {
            state,
            seen: approvals::seen_now(tx, approval.conversation)?,
            ..approval.clone()
        },
    )?;
    tell_model(
        tx,
        approval,
        words,
        receive::open_window(tx, bot, approval.conversation, Duration::ZERO)?,
    )
}

/// A group's other members read this too, so there it leaves out the arguments.
pub(super) fn tell_model(
    tx: &Tx,
    approval: &Approval,
    words: &str,
    version: Version,
) -> Result<()> {
    let Approval { id, conversation, wanted, .. } = approval;
    let is_group = conversations::get(tx, *conversation)?.address.is_group;
    let call = if is_group {
        wanted.name.clone()
    } else {
        format!("{} with {}", wanted.name, wanted.written_arguments())
    };
    let words = format!(
        "[This is not from the person. Request #{id} was your call of {call}. {words} Tell the person.]"
    );
    messages::add_decision(tx, *conversation, *id, &words, version)
}

fn note(tx: &Tx, approval: &Approval, what: &str, text: &str) -> Result<()> {
    let detail = format!("request #{} for {}: {what}", approval.id, approval.wanted.name);
    journal::add(tx, approval.conversation, JournalKind::Approval, &detail, text)
}
