//! Runs recorded traffic through the real window code, with no model calls.

use std::{collections::HashMap, time::Duration};

use crate::{
    debounce::{self, Cues, FOLLOW_UP, Rhythm},
    settings::{Debounce, Window},
    time::Time,
};

const FIXED: [u64; 6] = [500, 1000, 1500, 2000, 3000, 5000];
/// What advice is measured against.
pub const USUAL: Window = Window::Fixed(Duration::from_millis(1500));
pub const ENOUGH_MESSAGES: usize = 200;
pub const ENOUGH_FOLLOW_UPS: i64 = 20;

pub struct Said {
    pub at: Time,
    pub chat: String,
    pub sender: String,
    pub text: String,
    pub has_file: bool,
    pub is_forward: bool,
}

#[derive(Clone, Copy)]
pub struct Score {
    pub window: Window,
    /// The mean window of messages with no follow-up.
    pub wait: Duration,
    /// Follow-ups that came before the answer would have left.
    pub caught: i64,
    /// Follow-ups that came after it, and so got an answer of their own.
    pub split: i64,
    pub drops: i64,
    pub answers: i64,
}

impl Score {
    pub fn generations(&self) -> i64 {
        self.answers + self.drops
    }
}

pub fn candidates(settings: Debounce) -> Vec<Window> {
    let mut fixed: Vec<_> = FIXED.map(Duration::from_millis).into();
    if let Window::Fixed(current) = settings.window {
        fixed.push(current);
    }
    fixed.sort();
    fixed.dedup();
    fixed.retain(|length| *length <= settings.max_wait);
    fixed.into_iter().map(Window::Fixed).chain([Window::Auto]).collect()
}

/// Each message's window, as it would have been chosen from what came before it.
pub fn windows(traffic: &[Said], settings: Debounce) -> Vec<Duration> {
    let (mut rhythms, mut windows) =
        (HashMap::<&str, Rhythm>::new(), vec![Duration::ZERO; traffic.len()]);
    for at in in_order_of_time(traffic) {
        let Said { has_file, is_forward, .. } = traffic[at];
        let cues =
            Cues { has_file, is_forward, ..Cues::of_text(traffic[at].at, &traffic[at].text) };
        windows[at] =
            debounce::choose(settings, &cues, rhythms.entry(&traffic[at].sender).or_default())
                .length;
    }
    windows
}

/// A follow-up is the same sender's next message in a chat, with nobody in between.
pub fn score(traffic: &[Said], settings: Debounce, model_time: Duration) -> Score {
    let windows = windows(traffic, settings);
    let mut score = Score {
        window: settings.window,
        wait: Duration::ZERO,
        caught: 0,
        split: 0,
        drops: 0,
        answers: 0,
    };
    let (mut waited, mut waits) = (Duration::ZERO, 0);
    let mut order = in_order_of_time(traffic);
    order.sort_by_key(|at| &traffic[*at].chat);
    let mut burst_start = None;
    for (place, &at) in order.iter().enumerate() {
        let said = &traffic[at];
        let next = order.get(place + 1).map(|next| &traffic[*next]);
        let gap = next
            .filter(|next| next.chat == said.chat && next.sender == said.sender)
            .map(|next| next.at.since(said.at));
        let due = debounce::deadline(
            said.at,
            *burst_start.get_or_insert(said.at),
            windows[at],
            settings.max_wait,
        );
        let window = due.since(said.at);
        match gap {
            Some(gap) if gap <= window => {
                score.caught += 1;
                continue;
            }
            Some(gap) if gap <= window + model_time => {
                (score.caught, score.drops) = (score.caught + 1, score.drops + 1)
            }
            Some(gap) if gap <= FOLLOW_UP => {
                (score.split, score.answers) = (score.split + 1, score.answers + 1)
            }
            _ => (waited, waits, score.answers) = (waited + window, waits + 1, score.answers + 1),
        }
        burst_start = None;
    }
    Score { wait: waited / waits.max(1), ..score }
}

/// The shortest wait that catches about as many follow-ups as the usual window, at about its cost.
pub fn advise(scores: &[Score], messages: usize) -> Option<&Score> {
    let usual = scores.iter().find(|score| score.window == USUAL).or(scores.first())?;
    if messages < ENOUGH_MESSAGES || usual.caught + usual.split < ENOUGH_FOLLOW_UPS {
        return None;
    }
    let is_as_good = |score: &&Score| {
        score.caught * 100 >= usual.caught * 95
            && score.generations() * 100 <= usual.generations() * 105
    };
    scores.iter().filter(is_as_good).min_by_key(|score| score.wait)
}

fn in_order_of_time(traffic: &[Said]) -> Vec<usize> {
    let mut order: Vec<_> = (0..traffic.len()).collect();
    order.sort_by_key(|at| traffic[*at].at);
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    #[test]
    fn follow_ups_are_merged_dropped_or_split_by_their_gap() {
        let said = |(at, sender): (i64, &str)| Said {
            at: Time::from_seconds(at),
            chat: "room".into(),
            sender: sender.into(),
            text: "words".into(),
            has_file: false,
            is_forward: false,
        };
        let traffic = [(0, "a"), (1, "a"), (4, "a"), (10, "a"), (11, "b"), (12, "a")].map(said);
        let score = score(&traffic, Debounce { window: USUAL, ..Debounce::default() }, SECOND * 2);
        assert_eq!((score.caught, score.drops, score.split, score.answers), (2, 1, 1, 4));
        assert_eq!(score.wait, Duration::from_millis(1500));
    }
}
