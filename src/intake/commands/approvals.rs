//! `/approve` and `/refuse`.

use super::{CommandCall, Response};
use crate::{
    bot::{Bot, Phrase},
    ids::ApprovalId,
    notices::relay,
    records::{Approval, ApprovalState, Shown, approvals, conversations},
    store::{Result, Tx},
    support::time::MINUTE,
    turn::approval::{self, Decision},
};

/// A decision counts only in reply to a request, which shows what was seen. With a number alone, the request is sent again.
pub fn decide(tx: &Tx, call: &CommandCall, decision: &Decision) -> Response {
    let shown = match call.request.filter(|_| call.is_operator) {
        None if call.bot.capabilities.trusts_everyone => open(tx, call.bot)?
            .into_iter()
            .find(|open| open.conversation == call.id)
            .map(|open| Shown { approval: open.id, seen: open.seen }),
        shown => shown,
    };
    if let Some(shown) = shown {
        return Ok(Some(
            approval::decide(tx, call.bot, shown, decision, &call.sender)?.in_book(&call.book),
        ));
    }
    if let Some(open) = numbered(tx, call.bot, call.argument)? {
        approval::ask_again(tx, call.bot, &open, open.seen)?;
    }
    call.says(Phrase::NoRequestReplied)
}

pub(super) fn numbered(tx: &Tx, bot: &Bot, argument: &str) -> Result<Option<Approval>> {
    let number = argument
        .split_whitespace()
        .next()
        .and_then(|word| word.trim_start_matches('#').parse().ok())
        .map(ApprovalId);
    Ok(open(tx, bot)?.into_iter().find(|open| Some(open.id) == number))
}

/// A line for each open request, for `/waiting`.
pub(super) fn list(tx: &Tx, call: &CommandCall) -> Result<Vec<String>> {
    let line = |open: &Approval| {
        let wait = call.book.fill(
            Phrase::WaitingForApproval,
            "minutes",
            tx.now.since(open.at).as_secs() / MINUTE.as_secs(),
        );
        Ok(format!(
            "• {}: #{} {}, {wait}",
            relay::title(tx, open.conversation)?,
            open.id,
            open.wanted.tool
        ))
    };
    open(tx, call.bot)?.iter().map(line).collect()
}

/// Those of `lullbot chat` are kept apart from the real ones.
fn open(tx: &Tx, bot: &Bot) -> Result<Vec<Approval>> {
    let mut open = Vec::new();
    for approval in approvals::unfinished(tx)?
        .into_iter()
        .filter(|approval| approval.state == ApprovalState::Open)
    {
        if conversations::get(tx, approval.conversation)?.person.is_local() == bot.id().is_local() {
            open.push(approval);
        }
    }
    Ok(open)
}
