//! Becoming an owner, and what owners may change without a restart.

use super::{Call, Response};
use crate::{
    ids::Subject,
    phrases::Phrase,
    records::{
        access::{self, Claim, Standing},
        conversations, rooms,
    },
    store::Tx,
};

pub fn claim(tx: &Tx, call: &Call) -> Response {
    match access::claim(tx, call.rules, &call.sender, call.argument)? {
        Claim::Won => call.says(Phrase::Claimed),
        Claim::Wrong => call.says(Phrase::ClaimWrong),
        Claim::Locked { first: true } => call.says(Phrase::ClaimLocked),
        Claim::Locked { first: false } => Ok(None),
    }
}

pub fn set_access(tx: &Tx, call: &Call, standing: Standing) -> Response {
    let Some(subject) = named(call) else { return call.says(Phrase::AccessUsage) };
    let is_allowing = standing == Standing::Allowed;
    match access::is_owner(tx, call.rules, &subject)? {
        true if !is_allowing => return call.says(Phrase::CannotBlockOwner),
        true => {}
        false if is_allowing && call.rules.settings.access.deny.contains(&subject) => {
            return call.fills(Phrase::DeniedInSettings, "id", subject);
        }
        false => access::set(tx, &subject, standing)?,
    }
    call.fills(if is_allowing { Phrase::Allowed } else { Phrase::Blocked }, "id", subject)
}

/// The id in the argument, or else the author of the message that the command replies to.
fn named(call: &Call) -> Option<Subject> {
    let (bot, message) = (call.rules.bot(), call.new.message);
    // An id as people paste it: at the end of a sentence, or inside a mention.
    match call.argument.trim_matches(|c| "<@&#!>.\"'`".contains(c)) {
        "" => bot.subject(&message.quote.as_ref()?.author.as_ref()?.0).as_str().parse().ok(),
        "here" if message.room.is_group => Some(call.chat()),
        id if id.contains(':') => id.parse().ok(),
        id => Some(bot.subject(id.parse::<i64>().ok()?)),
    }
}

pub fn persona(tx: &Tx, call: &Call) -> Response {
    if call.argument.is_empty() {
        let conversation = conversations::get(tx, call.id)?;
        return call.fills(Phrase::PersonaIs, "persona", call.rules.persona(&conversation));
    }
    rooms::set_persona(tx, call.new.room, chosen(call))?;
    call.says(Phrase::PersonaSet)
}

pub fn model(tx: &Tx, call: &Call) -> Response {
    let settings = &call.rules.settings;
    if !call.argument.is_empty() {
        let needs_price = settings.budget.daily_money.or(settings.budget.monthly_money).is_some();
        if let Some(name) =
            chosen(call).filter(|name| needs_price && !settings.prices.contains_key(*name))
        {
            return call.fills(Phrase::ModelUnpriced, "model", name);
        }
        rooms::set_model(tx, call.new.room, chosen(call))?;
    }
    let (conversation, usual) = (conversations::get(tx, call.id)?, settings.model.endpoint().name);
    call.fills(Phrase::ModelIs, "model", call.rules.model(&conversation).unwrap_or(&usual))
}

fn chosen<'a>(call: &Call<'a>) -> Option<&'a str> {
    Some(call.argument).filter(|argument| !argument.eq_ignore_ascii_case("reset"))
}
