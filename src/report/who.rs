//! Whom an admin means by an id, a name or a part of one.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    ids::{self, ConversationId, Label, Platforms, Subject},
    records::reports::{
        Filter, Who,
        directory::{self, ConversationInfo, Known},
    },
    store::{Result, Tx},
    support::time::Time,
    text::fold,
};

const MOST_NAMED: usize = 20;

pub enum Found {
    One(Known),
    /// A whole id, of which nothing is on record yet.
    Unseen(Who),
    Nobody,
    Several(Vec<Known>),
}

/// Everybody, latest activity first.
pub fn all(tx: &Tx) -> Result<Vec<Known>> {
    let mut all = [directory::people(tx, None)?, directory::groups(tx)?].concat();
    all.sort_by_key(|known| Reverse(known.seen_at));
    Ok(all)
}

pub fn find(tx: &Tx, platforms: Platforms, written: &str) -> Result<Found> {
    let written = written.trim();
    let Label { person, place } = Label::as_written(written);
    let whole = Subject::parse(person.as_str(), platforms).ok();
    let fitting = platforms.iter().filter(|form| (form.is_id)(person.as_str()));
    let ids: Vec<_> = fitting
        .map(|form| Subject::as_written(&format!("{}:{person}", form.platform)))
        .chain(whole.clone())
        .collect();
    let mut found = with_ids(tx, &ids, &place)?;
    if found.is_empty() && whole.is_none() {
        found = named(all(tx)?, written);
    }
    Ok(match (found.len(), whole) {
        (0, Some(id)) => Found::Unseen(match place {
            ids::Place::Private => Who::Person(id),
            place => Who::Conversation(Label { person: id, place }),
        }),
        (0, None) => Found::Nobody,
        (1, _) => Found::One(found.remove(0)),
        _ => Found::Several(found),
    })
}

fn with_ids(tx: &Tx, ids: &[Subject], place: &ids::Place) -> Result<Vec<Known>> {
    let (mut found, groups) =
        (Vec::new(), if ids.is_empty() { Vec::new() } else { directory::groups(tx)? });
    for id in ids {
        match (place, groups.iter().find(|group| group.who == Who::Group(id.clone()))) {
            (ids::Place::Chat { .. } | ids::Place::Account(_), _) => {
                let label = Label { person: id.clone(), place: place.clone() };
                let mut places = directory::places_of(tx, id.as_str())?.into_iter();
                found.extend(places.find(|place| place.label == label.to_string()).map(|place| {
                    Known {
                        name: format!("{} {}", place.name, place.room()),
                        who: Who::Conversation(label.clone()),
                        seen_at: Time::default(),
                    }
                }));
            }
            // Its anonymous admins are a person of the same id.
            (_, Some(group)) => found.push(group.clone()),
            (_, None) if directory::holds_rooms(tx, id)? => {
                found.push(Known::unnamed(Who::Group(id.clone())))
            }
            (_, None) => found.extend(directory::people(tx, Some(id))?),
        }
    }
    Ok(found)
}

/// Those whose name has each of the words, in any case and with any accents. Whole words come first.
fn named(mut all: Vec<Known>, written: &str) -> Vec<Known> {
    let has_username = |known: &Known| {
        known.name.split_whitespace().any(|word| word.eq_ignore_ascii_case(written))
    };
    if written.starts_with('@') && all.iter().any(has_username) {
        all.retain(has_username);
        return all;
    }
    let wanted = words(written);
    let matches = |known: &Known, is_like: fn(&str, &str) -> bool| {
        let name = words(&known.name);
        wanted.iter().all(|wanted| name.iter().any(|word| is_like(word, wanted)))
    };
    all.retain(|known| matches(known, |word, wanted| word.contains(wanted)));
    all.sort_by_cached_key(|known| !matches(known, str::eq));
    all
}

/// A word without letters, such as an emoji, stays as it is.
fn words(name: &str) -> Vec<String> {
    let folded = |word: &str| {
        let letters = String::from_iter(
            fold::letters(word).into_iter().filter(|c| *c != ' ').map(fold::bare),
        );
        if letters.is_empty() { word.into() } else { letters }
    };
    name.split_whitespace().map(folded).collect()
}

/// Keeps those who wrote in the filter's period, with the last time that they did.
pub fn active(tx: &Tx, mut all: Vec<Known>, filter: &Filter) -> Result<Vec<Known>> {
    if filter.since.or(filter.until).is_some() {
        let last_wrote = directory::last_wrote(tx, filter)?;
        all.retain_mut(|known| {
            last_wrote.get(known.who.subject()).inspect(|at| known.seen_at = **at).is_some()
        });
        all.sort_by_key(|known| Reverse(known.seen_at));
    }
    Ok(all)
}

impl Found {
    /// The one who is meant, or else what to tell the admin.
    pub fn one(self, written: &str) -> Result<Known, String> {
        match self {
            Self::One(known) => Ok(known),
            Self::Unseen(who) => Ok(Known::unnamed(who)),
            Self::Nobody => Err(nobody(written)),
            Self::Several(all) => {
                let named = all
                    .iter()
                    .take(MOST_NAMED)
                    .map(|known| format!("{} ({})", known.who, known.name));
                let more = if all.len() > MOST_NAMED { ", and more" } else { "" };
                let named = named.collect::<Vec<_>>().join(", ");
                Err(format!("`{written}` could be any of {named}{more}; give one of these ids"))
            }
        }
    }
}

pub fn nobody(written: &str) -> String {
    format!("no such person or group is on record: `{written}`. /id shows people their id")
}

pub type Places = BTreeMap<ConversationId, ConversationInfo>;

pub fn places(tx: &Tx, ids: impl Iterator<Item = ConversationId>) -> Result<Places> {
    let ids: std::collections::BTreeSet<_> = ids.collect();
    ids.into_iter().map(|id| Ok((id, directory::place(tx, id)?))).collect()
}

impl ConversationInfo {
    pub fn room(&self) -> String {
        let place = Label::as_written(&self.label).place;
        match self.title.as_str() {
            _ if place == ids::Place::Private => "in private".into(),
            "" => format!("in {place}"),
            title => format!("in {title} ({place})"),
        }
    }

    /// Their name, or their id if that is all there is.
    pub fn person(&self) -> String {
        if self.name.is_empty() {
            Label::as_written(&self.label).person.0
        } else {
            self.name.clone()
        }
    }
}
