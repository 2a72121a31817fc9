//! What the bot knows of a person: `/id`, `/usage` and `/notes`.

use super::{CommandCall, Response};
use crate::{
    bot::{Phrase, budget},
    ids::{NoteId, Scope},
    notes::{
        Change, Write,
        compare_and_set::{self, Author},
    },
    records::{notes, spending},
    store::{Lock, Tx},
};

pub fn id(call: &CommandCall) -> String {
    let message = call.new.message;
    let ids = [
        (Phrase::YourId, Some(call.sender.clone())),
        (Phrase::ChatId, message.room.is_group.then(|| call.chat())),
        (Phrase::ParentId, message.parent.as_ref().map(|parent| call.bot.id().subject(parent))),
    ];
    let lines = ids.into_iter().filter_map(|(phrase, id)| Some(call.book.fill(phrase, "id", id?)));
    Vec::from_iter(lines).join("\n")
}

pub fn usage(tx: &Tx, call: &CommandCall) -> Response {
    let (book, budget) = (&call.book, &call.bot.settings.budget);
    let today = spending::today(tx, &call.sender)?;
    let mut lines = vec![book.fill(Phrase::Usage, "tokens", today.tokens)];
    if !call.is_owner {
        lines.extend(
            budget::percent_of_allowance(tx, budget, &call.sender)?
                .map(|used| book.fill(Phrase::UsageAllowance, "percent", used)),
        );
    } else if !call.new.message.room.is_group {
        let (month, money) =
            (spending::this_month(tx)?, |cost| format!("{cost} {}", call.bot.settings.currency));
        lines.push(book.fill(Phrase::UsageMonth, "tokens", month.tokens));
        if month.cost.is_priced() {
            lines.push(book.fill(Phrase::UsageCost, "money", money(month.cost)));
            if month.unpriced_calls > 0 {
                lines.push(book.fill(Phrase::UsageUnpriced, "count", month.unpriced_calls));
            }
        }
        lines.extend(
            budget::percent_of_cap(tx, budget)?
                .map(|used| book.fill(Phrase::UsageCap, "percent", used)),
        );
        let documents = spending::on_documents_this_month(tx)?;
        if documents.tokens > 0 {
            let cost = documents.cost.is_priced().then(|| format!(" ({})", money(documents.cost)));
            lines.push(
                book.fill(Phrase::UsageDocuments, "tokens", documents.tokens)
                    + &cost.unwrap_or_default(),
            );
        }
    }
    Ok(Some(lines.join("\n")))
}

pub fn notes(tx: &Tx, call: &CommandCall) -> Response {
    let scope = Scope::from(call.chat());
    if call.argument.is_empty() {
        let names: String =
            notes::names(tx, &scope)?.iter().map(|name| format!("\n• {}", name.as_str())).collect();
        let heading = if names.is_empty() { Phrase::NotesNone } else { Phrase::NotesList };
        return Ok(Some(call.book.say(heading) + &names));
    }
    let doomed = call.argument.strip_prefix("delete ");
    let Ok(name) = doomed.unwrap_or(call.argument).parse() else {
        return call.says(Phrase::NoteMissing);
    };
    tx.lock(Lock::Notes(scope.clone()))?;
    let id = NoteId { scope, name };
    match (notes::read(tx, &id)?, doomed) {
        (None, _) => call.says(Phrase::NoteMissing),
        (Some(note), None) => Ok(Some(format!("{}\n\n{}", id.name.as_str(), note.text))),
        (Some(_), Some(_)) if !call.governs_room => call.says(Phrase::OnlyAdmins),
        (Some(note), Some(name)) => {
            let author = Author { name: call.sender.to_string(), ..Author::default() };
            let write = Write { note: id, change: Change::Delete { base: note.version } };
            // The scope is locked, so the version just read still stands.
            let _ = compare_and_set::write(tx, &write, &author)?;
            call.fills(Phrase::NoteDeleted, "name", name.trim())
        }
    }
}
