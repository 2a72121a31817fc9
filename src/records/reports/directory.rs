//! The people and groups on record, and what they are called.

use std::collections::BTreeMap;

use super::{Filter, WRITTEN_AT, Who};
use crate::{
    ids::{BotId, ConversationId, Subject},
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

#[derive(Clone)]
pub struct Known {
    pub who: Who,
    pub name: String,
    pub seen_at: Time,
}

impl Known {
    pub fn unnamed(who: Who) -> Self {
        Self { who, name: String::new(), seen_at: Time::default() }
    }
}

/// Who talks where.
#[derive(Clone, Default)]
pub struct ConversationInfo {
    pub label: String,
    pub name: String,
    pub is_group: bool,
    pub title: String,
}
from_row!(ConversationInfo: label, name, is_group, title);

macro_rules! places_where {
    ($condition:literal) => {
        concat!(
            "SELECT c.label, COALESCE(NULLIF(p.known_as, ''), p.name, ''), r.is_group, r.title
             FROM conversations c JOIN rooms r ON r.id = c.room_id LEFT JOIN people p ON p.id = c.person
             WHERE ",
            $condition
        )
    };
}

pub fn place(tx: &Tx, id: ConversationId) -> Result<ConversationInfo> {
    Ok(tx.optional(places_where!("c.id = ?1"), params![id])?.unwrap_or_default())
}

pub fn places_of(tx: &Tx, person: &str) -> Result<Vec<ConversationInfo>> {
    tx.all(places_where!("c.person = ?1 ORDER BY c.id"), params![person])
}

/// All of them, or the one with this id.
pub fn people(tx: &Tx, id: Option<&Subject>) -> Result<Vec<Known>> {
    let condition = if id.is_some() { "id = ?1" } else { "?1 IS NULL" };
    let select = format!(
        "SELECT id, COALESCE(NULLIF(known_as, ''), name), seen_at FROM people WHERE {condition}"
    );
    let known = |(id, name, seen_at)| Known { who: Who::Person(id), name, seen_at };
    Ok(tx.all(&select, params![id])?.into_iter().map(known).collect())
}

pub fn groups(tx: &Tx) -> Result<Vec<Known>> {
    let groups = tx.all(
        "SELECT MAX(bot), chat, MAX(title), MAX(COALESCE((SELECT at FROM entries WHERE history_id = r.history_id ORDER BY id DESC LIMIT 1), (SELECT began_at FROM histories WHERE id = r.history_id)))
         FROM rooms r WHERE is_group = 1 GROUP BY chat",
        params![],
    )?;
    let known = |(bot, chat, name, seen_at): (BotId, String, _, _)| Known {
        who: Who::Group(bot.subject(chat)),
        name,
        seen_at,
    };
    Ok(groups.into_iter().map(known).collect())
}

/// Whether this is a forum, a channel or a server that rooms lie within.
pub fn holds_rooms(tx: &Tx, id: &Subject) -> Result<bool> {
    let within =
        "SELECT COUNT(*) FROM rooms WHERE bot LIKE ?1 || ':%' AND ?2 IN (parent_chat, server)";
    Ok(tx.one::<i64>(within, params![id.platform(), id.id()])? > 0)
}

/// When each person, and anybody in each group, last wrote within the filter's period.
pub fn last_wrote(tx: &Tx, filter: &Filter) -> Result<BTreeMap<Subject, Time>> {
    let select = format!(
        "SELECT c.person, r.bot, CASE r.is_group WHEN 1 THEN r.chat END, w.at FROM (
             SELECT +conversation_id AS conversation_id, MAX({WRITTEN_AT}) AS at FROM messages
             WHERE stored_at >= ?1 AND {WRITTEN_AT} >= ?1 AND {WRITTEN_AT} < ?2 GROUP BY 1) AS w
         JOIN conversations c ON c.id = w.conversation_id JOIN rooms r ON r.id = c.room_id ORDER BY w.at"
    );
    let (span, mut last) = (filter.span(), BTreeMap::new());
    for (person, bot, group, at) in
        tx.all::<(_, BotId, Option<String>, _)>(&select, params![span.start, span.end])?
    {
        last.insert(person, at);
        last.extend(group.map(|chat| (bot.subject(chat), at)));
    }
    Ok(last)
}
