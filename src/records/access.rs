//! Who may use the bot: the settings' lists, and what owners have changed since by command.

use strum::{EnumString, IntoStaticStr};

use super::conversations::Conversation;
use crate::{
    ids::{BotId, Subject},
    secret::digest,
    store::{Lock, Result, Tx, params, text_column},
    time::HOUR,
    worker::Bot,
};

const GUESSES_AN_HOUR: u32 = 5;

/// In order of precedence: of all the rules that name someone, the last in this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Stranger,
    Allowed,
    Denied,
    Owner,
}

text_column!(Standing);

impl Standing {
    pub fn is_admitted(self) -> bool {
        matches!(self, Self::Allowed | Self::Owner)
    }
}

/// `places` are the chats, servers and roles that the person speaks from.
pub fn standing(tx: &Tx, bot: &Bot, person: &Subject, places: &[Subject]) -> Result<Standing> {
    let access = &bot.settings.access;
    if bot.capabilities.trusts_everyone || access.owners.contains(person) {
        return Ok(Standing::Owner);
    }
    let mut standing = if access.open { Standing::Allowed } else { Standing::Stranger };
    for subject in [person].into_iter().chain(places.iter().filter(|place| *place != person)) {
        let stored =
            tx.optional("SELECT rule FROM access_rules WHERE subject = ?1", params![subject])?;
        let found = [
            stored.filter(|rule| *rule != Standing::Owner || subject == person),
            access.allow.contains(subject).then_some(Standing::Allowed),
            access.deny.contains(subject).then_some(Standing::Denied),
        ];
        standing = found.into_iter().flatten().fold(standing, Ord::max);
    }
    Ok(standing)
}

pub fn standing_in(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<Standing> {
    standing(tx, bot, &conversation.person, &conversation.places())
}

pub fn is_owner(tx: &Tx, bot: &Bot, person: &Subject) -> Result<bool> {
    Ok(standing(tx, bot, person, &[])? == Standing::Owner)
}

pub fn set(tx: &Tx, subject: &Subject, standing: Standing) -> Result<()> {
    let set =
        "INSERT INTO access_rules VALUES (?1, ?2) ON CONFLICT (subject) DO UPDATE SET rule = ?2";
    tx.execute(set, params![subject, standing]).map(drop)
}

/// On every platform.
pub fn owners(tx: &Tx, bot: &Bot) -> Result<Vec<Subject>> {
    let mut owners = tx.all("SELECT subject FROM access_rules WHERE rule = 'owner'", params![])?;
    owners.extend(bot.settings.access.owners.iter().cloned());
    owners.sort();
    owners.dedup();
    Ok(owners)
}

/// Makes the code valid if the bot has no owner yet. Only its digest is stored, so each start has a
/// code of its own, and all are valid until one is used.
pub fn offer_code(tx: &Tx, bot: &Bot, code: &str) -> Result<bool> {
    let is_unowned = is_unowned(tx, bot)?;
    if is_unowned {
        let offer = "INSERT INTO claim_codes VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        tx.execute(offer, params![code_digest(bot.id(), code), bot.id()])?;
    }
    Ok(is_unowned)
}

pub enum Claim {
    Won,
    Wrong,
    /// `first` is set on the guess that reaches the limit.
    Locked {
        first: bool,
    },
}

pub fn claim(tx: &Tx, bot: &Bot, person: &Subject, code: &str) -> Result<Claim> {
    tx.lock(Lock::Claim)?;
    tx.execute("DELETE FROM claim_guesses WHERE at < ?1", params![tx.now - HOUR])?;
    let guesses: u32 =
        tx.one("SELECT COUNT(*) FROM claim_guesses WHERE person = ?1", params![person])?;
    if guesses <= GUESSES_AN_HOUR {
        tx.execute("INSERT INTO claim_guesses VALUES (?1, ?2)", params![person, tx.now])?;
    }
    if guesses >= GUESSES_AN_HOUR {
        return Ok(Claim::Locked { first: guesses == GUESSES_AN_HOUR });
    }
    let offered = "SELECT bot FROM claim_codes WHERE digest = ?1";
    let offered = tx.optional::<BotId>(offered, params![code_digest(bot.id(), code)])?;
    if offered.is_none() || !is_unowned(tx, bot)? {
        return Ok(Claim::Wrong);
    }
    tx.execute("DELETE FROM claim_codes WHERE bot = ?1", params![bot.id()])?;
    set(tx, person, Standing::Owner)?;
    Ok(Claim::Won)
}

/// Owners in the settings, on any platform, close claiming for all. Otherwise each platform is
/// claimed once, since a person has another id on each.
fn is_unowned(tx: &Tx, bot: &Bot) -> Result<bool> {
    let is_here = |owner: &Subject| owner.platform() == bot.id().platform();
    Ok(bot.settings.access.owners.is_empty() && !owners(tx, bot)?.iter().any(is_here))
}

fn code_digest(bot: &BotId, code: &str) -> String {
    let typed: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    digest(&format!("{bot} {}", typed.to_uppercase()))
}
