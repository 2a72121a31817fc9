//! Who may use the bot: the settings' lists, and what owners have changed since by command.

use std::collections::BTreeMap;

use crate::{
    bot::Bot,
    ids::{BotId, Subject},
    platform::Address,
    records::{AccessLevel, Conversation, access as rules},
    settings::Access,
    store::{Lock, Result, Tx},
    support::{secret::digest, time::HOUR},
};

const GUESSES_AN_HOUR: u32 = 5;

impl AccessLevel {
    pub fn is_admitted(self) -> bool {
        matches!(self, Self::Allowed | Self::Owner)
    }
}

/// `places` are the chats, servers and roles that the person speaks from.
pub fn level(
    tx: &Tx,
    bot: &Bot,
    person: &Subject,
    room: &Address,
    places: &[Subject],
) -> Result<AccessLevel> {
    match bot.capabilities.trusts_everyone {
        true => Ok(AccessLevel::Owner),
        false => by_the_rules(tx, &bot.settings.access, person, room, places),
    }
}

/// An owner's account lets in whoever is not denied, and nobody is an owner in its chats. Anybody
/// else's account lets in nobody.
pub fn by_the_rules(
    tx: &Tx,
    access: &Access,
    person: &Subject,
    room: &Address,
    places: &[Subject],
) -> Result<AccessLevel> {
    let of = |person: &Subject, places| {
        weigh(access, person, places, |subject| rules::rule(tx, subject))
    };
    let own = of(person, places)?;
    let Some(account) = &room.account else { return Ok(own) };
    let is_served =
        own != AccessLevel::Denied && of(&person.beside(&account.0), &[])? == AccessLevel::Owner;
    Ok(if is_served { AccessLevel::Allowed } else { AccessLevel::Denied })
}

fn weigh(
    access: &Access,
    person: &Subject,
    places: &[Subject],
    stored: impl Fn(&Subject) -> Result<Option<AccessLevel>>,
) -> Result<AccessLevel> {
    if access.owners.contains(person) {
        return Ok(AccessLevel::Owner);
    }
    let mut level = if access.open { AccessLevel::Allowed } else { AccessLevel::Stranger };
    for subject in [person].into_iter().chain(places.iter().filter(|place| *place != person)) {
        let found = [
            stored(subject)?.filter(|rule| *rule != AccessLevel::Owner || subject == person),
            access.allow.contains(subject).then_some(AccessLevel::Allowed),
            access.deny.contains(subject).then_some(AccessLevel::Denied),
        ];
        level = found.into_iter().flatten().fold(level, Ord::max);
    }
    Ok(level)
}

pub fn level_in(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<AccessLevel> {
    level(tx, bot, &conversation.person, &conversation.address, &conversation.places())
}

pub fn is_owner(tx: &Tx, bot: &Bot, person: &Subject) -> Result<bool> {
    Ok(level(tx, bot, person, &Address::default(), &[])? == AccessLevel::Owner)
}

/// On every platform.
pub fn owners(tx: &Tx, bot: &Bot) -> Result<Vec<Subject>> {
    let mut owners = rules::with(tx, AccessLevel::Owner)?;
    owners.extend(bot.settings.access.owners.iter().cloned());
    owners.sort();
    owners.dedup();
    Ok(owners)
}

/// Each person, chat, server or role that a setting or a command names, with the rule that counts.
pub fn everyone_named(tx: &Tx, bot: &Bot) -> Result<BTreeMap<Subject, AccessLevel>> {
    let Access { allow, deny, owners, .. } = &bot.settings.access;
    let mut everyone = BTreeMap::new();
    for (level, in_settings) in
        [(AccessLevel::Allowed, allow), (AccessLevel::Denied, deny), (AccessLevel::Owner, owners)]
    {
        let named = rules::with(tx, level)?.into_iter().chain(in_settings.iter().cloned());
        everyone.extend(named.map(|id| (id, level)));
    }
    Ok(everyone)
}

/// Makes the code valid if the bot has no owner yet. Only its digest is stored, so each start has a
/// code of its own, and all are valid until one is used.
pub fn offer_code(tx: &Tx, bot: &Bot, code: &str) -> Result<bool> {
    let is_unowned = is_unowned(tx, bot)?;
    if is_unowned {
        rules::add_code(tx, bot.id(), &code_digest(bot.id(), code))?;
    }
    Ok(is_unowned)
}

pub enum ClaimOutcome {
    Won,
    Wrong,
    /// `first` is set on the guess that reaches the limit.
    Locked {
        first: bool,
    },
}

pub fn claim(tx: &Tx, bot: &Bot, person: &Subject, code: &str) -> Result<ClaimOutcome> {
    tx.lock(Lock::Claim)?;
    let guesses = rules::guesses_since(tx, person, tx.now - HOUR)?;
    if guesses <= GUESSES_AN_HOUR {
        rules::add_guess(tx, person)?;
    }
    if guesses >= GUESSES_AN_HOUR {
        return Ok(ClaimOutcome::Locked { first: guesses == GUESSES_AN_HOUR });
    }
    if !rules::has_code(tx, &code_digest(bot.id(), code))? || !is_unowned(tx, bot)? {
        return Ok(ClaimOutcome::Wrong);
    }
    rules::delete_codes(tx, bot.id())?;
    rules::set(tx, person, AccessLevel::Owner)?;
    Ok(ClaimOutcome::Won)
}

/// For a code that others have seen, and that has not made its sender the owner.
pub fn void_code(tx: &Tx, bot: &Bot, code: &str) -> Result<()> {
    tx.lock(Lock::Claim)?;
    if rules::delete_code(tx, &code_digest(bot.id(), code))? {
        tracing::warn!("the claim code was shown to a group, and is void; restart for a new one");
    }
    Ok(())
}

/// Owners in the settings, on any platform, close claiming for all. Otherwise each platform is
/// claimed once, since a person has another id on each.
pub fn is_unowned(tx: &Tx, bot: &Bot) -> Result<bool> {
    let is_here = |owner: &Subject| owner.platform() == bot.id().platform();
    Ok(bot.settings.access.owners.is_empty() && !owners(tx, bot)?.iter().any(is_here))
}

fn code_digest(bot: &BotId, code: &str) -> String {
    let typed: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    digest(&format!("{bot} {}", typed.to_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::{AccessLevel::*, *};

    /// Person 1 speaks in chat 2, with role 3.
    #[test]
    fn the_strongest_rule_counts() {
        for (settings, stored, expected) in [
            ("", None, Stranger),
            ("open = true", None, Allowed),
            ("allow = ['a:2']", None, Allowed),
            ("allow = ['b:1']", None, Stranger),
            ("", Some(("a:3", Allowed)), Allowed),
            ("open = true\ndeny = ['a:3']", None, Denied),
            ("allow = ['a:1']", Some(("a:2", Denied)), Denied),
            ("deny = ['a:2']", Some(("a:1", Allowed)), Denied),
            ("owners = ['a:1']", Some(("a:2", Denied)), Owner),
            ("deny = ['a:2']", Some(("a:1", Owner)), Owner),
            ("owners = ['a:2']", Some(("a:3", Owner)), Stranger),
        ] {
            let [person, places @ ..] = ["a:1", "a:2", "a:3"].map(Subject::as_written);
            let rule = |subject: &Subject| {
                Ok(stored.filter(|(id, _)| *id == subject.as_str()).map(|(_, rule)| rule))
            };
            let level = weigh(&toml::from_str(settings).unwrap(), &person, &places, rule);
            assert_eq!(level.unwrap(), expected, "{settings} and {stored:?}");
        }
    }
}
