//! `[rooms.ID]`. A room takes its rules from every table that names it, its parent or its server.

use std::{collections::BTreeMap, time::Duration};

use anyhow::ensure;
use serde::Deserialize;

use super::values::some_duration;
use crate::{ids::Subject, support::time::DAY};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Room {
    pub always: bool,
    pub when_useful: bool,
    pub persona: Option<String>,
    pub model: Option<String>,
    pub operators: Vec<Subject>,
    #[serde(deserialize_with = "some_duration")]
    pub head_start: Option<Duration>,
}

/// Who answers in one room, by all the tables that hold for it.
#[derive(Default)]
pub struct RoomRules<'a> {
    pub always: bool,
    pub when_useful: bool,
    /// People and roles.
    pub operators: Vec<&'a Subject>,
    pub head_start: Duration,
}

impl<'a> RoomRules<'a> {
    /// `rooms` begin with the most particular.
    pub fn of(rooms: impl DoubleEndedIterator<Item = &'a Room>) -> Self {
        let mut rules = Self::default();
        for room in rooms.rev() {
            rules.always |= room.always;
            rules.when_useful |= room.when_useful;
            rules.operators.extend(&room.operators);
            rules.head_start = room.head_start.unwrap_or(rules.head_start);
        }
        rules.operators.sort();
        rules.operators.dedup();
        rules
    }

    /// Whether people are expected to answer here too.
    pub fn is_shared(&self) -> bool {
        !self.operators.is_empty() || !self.head_start.is_zero()
    }
}

pub(super) fn check(rooms: &BTreeMap<Subject, Room>) -> anyhow::Result<()> {
    for (id, room) in rooms {
        for operator in &room.operators {
            ensure!(
                operator.platform() == id.platform(),
                "rooms.\"{id}\".operators: {operator} is on another platform; handoff.to is for operators elsewhere"
            );
        }
        ensure!(
            room.head_start.is_none_or(|wait| wait <= DAY),
            "rooms.\"{id}\".head_start is over a day; shorten it"
        );
    }
    Ok(())
}
