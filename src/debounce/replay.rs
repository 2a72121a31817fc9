//! Runs recorded traffic through the real window code, with no model calls.

use std::{collections::HashMap, time::Duration};

use crate::{
    debounce::{self, Cues, FOLLOW_UP, Pace, Rhythm, gaps::Weights},
    settings::{Debounce, Patience, Window},
    support::time::Time,
    text::tokens,
};

const FIXED: [u64; 6] = [500, 1000, 1500, 2000, 3000, 5000];
/// What advice is measured against.
pub const USUAL: Window = Window::Fixed(Duration::from_millis(1500));
pub const ENOUGH_MESSAGES: usize = 200;
pub const ENOUGH_FOLLOW_UPS: i64 = 20;

pub struct ChatLine {
    pub at: Time,
    pub chat: String,
    pub sender: String,
    pub text: String,
    pub has_file: bool,
    pub is_forward: bool,
}

impl ChatLine {
    pub fn cues(&self) -> Cues<'_> {
        Cues {
            at: self.at,
            text: &self.text,
            has_file: self.has_file,
            is_forward: self.is_forward,
            is_choice: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Score {
    pub settings: Debounce,
    /// The mean window of messages with no follow-up.
    pub wait: Duration,
    /// Follow-ups that came before the answer would have left.
    pub caught: i64,
    /// Follow-ups that came after it, and so got an answer of their own.
    pub split: i64,
    pub drops: i64,
    /// Those of people's own words in the dropped prompts.
    pub dropped_tokens: i64,
    pub answers: i64,
}

impl Score {
    pub fn generations(&self) -> i64 {
        self.answers + self.drops
    }
}

pub fn candidates(settings: Debounce) -> Vec<Debounce> {
    let mut fixed: Vec<_> = FIXED.map(Duration::from_millis).into();
    if let Window::Fixed(current) = settings.window {
        fixed.push(current);
    }
    fixed.sort();
    fixed.dedup();
    fixed.retain(|length| *length <= settings.max_wait);
    let fixed = fixed.into_iter().map(|length| settings.with_window(Window::Fixed(length)));

    fixed
        .chain(
            [Patience::Quick, Patience::Normal, Patience::Patient]
                .map(|patience| settings.with(patience)),
        )
        .collect()
}

/// Each message's window, as it would have been chosen from what came before it.
pub fn windows(
    traffic: &[ChatLine],
    settings: Debounce,
    weights: &Weights,
    model_time: Duration,
) -> Vec<Duration> {
    let (mut rhythms, mut pace) = (HashMap::<&str, Rhythm>::new(), Pace::new(model_time));
    let mut windows = vec![Duration::ZERO; traffic.len()];
    for at in in_order_of_time(traffic) {
        let rhythm = rhythms.entry(&traffic[at].sender).or_default();
        windows[at] =
            debounce::choose(settings, weights, &traffic[at].cues(), rhythm, &mut pace).length;
    }
    windows
}

/// For each message, the time to the same sender's next in its chat, with nobody in between.
pub fn gaps(traffic: &[ChatLine]) -> Vec<Option<Duration>> {
    let (mut latest, mut gaps) = (HashMap::<&str, usize>::new(), vec![None; traffic.len()]);
    for at in in_order_of_time(traffic) {
        let said = &traffic[at];
        if let Some(last) =
            latest.insert(&said.chat, at).filter(|last| traffic[*last].sender == said.sender)
        {
            gaps[last] = Some(said.at.since(traffic[last].at));
        }
    }
    gaps
}

pub fn score(
    traffic: &[ChatLine],
    settings: Debounce,
    weights: &Weights,
    model_time: Duration,
) -> Score {
    let (windows, gaps) = (windows(traffic, settings, weights, model_time), gaps(traffic));
    let (wait, [caught, split, drops, dropped_tokens, answers]) = Default::default();
    let mut score = Score { settings, wait, caught, split, drops, dropped_tokens, answers };
    let (mut waited, mut waits) = (Duration::ZERO, 0);
    let mut order = in_order_of_time(traffic);
    order.sort_by_key(|at| &traffic[*at].chat);
    let (mut burst_start, mut unanswered) = (None, 0);
    for at in order {
        let ChatLine { at: said_at, text, .. } = &traffic[at];
        let began = *burst_start.get_or_insert(*said_at);
        let window =
            debounce::deadline(*said_at, began, windows[at], settings.max_wait).since(*said_at);
        unanswered += tokens::estimate(text);
        match gaps[at] {
            Some(gap) if gap <= window => {
                score.caught += 1;
                continue;
            }
            Some(gap) if gap <= window + model_time => {
                (score.caught, score.drops, burst_start) =
                    (score.caught + 1, score.drops + 1, None);
                score.dropped_tokens += unanswered;
                continue;
            }
            Some(gap) if gap <= FOLLOW_UP => score.split += 1,
            _ => (waited, waits) = (waited + window, waits + 1),
        }
        (score.answers, burst_start, unanswered) = (score.answers + 1, None, 0);
    }
    Score { wait: waited / waits.max(1), ..score }
}

/// The shortest wait that catches about as many follow-ups as the usual window, at about its cost.
pub fn advise(scores: &[Score], messages: usize) -> Option<&Score> {
    let usual = scores.iter().find(|score| score.settings.window == USUAL).or(scores.first())?;
    if messages < ENOUGH_MESSAGES || usual.caught + usual.split < ENOUGH_FOLLOW_UPS {
        return None;
    }
    let is_as_good = |score: &&Score| {
        score.caught * 100 >= usual.caught * 95
            && score.generations() * 100 <= usual.generations() * 105
    };
    scores.iter().filter(is_as_good).min_by_key(|score| score.wait)
}

pub fn in_order_of_time(traffic: &[ChatLine]) -> Vec<usize> {
    let mut order: Vec<_> = (0..traffic.len()).collect();
    order.sort_by_key(|at| traffic[*at].at);
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::time::SECOND;

    #[test]
    fn follow_ups_are_merged_dropped_or_split_by_their_gap() {
        let said = |(at, sender): (i64, &str)| ChatLine {
            at: Time::from_seconds(at),
            chat: "room".into(),
            sender: sender.into(),
            text: "words".into(),
            has_file: false,
            is_forward: false,
        };
        let traffic = [(0, "a"), (1, "a"), (4, "a"), (10, "a"), (11, "b"), (12, "a")].map(said);
        let score = score(
            &traffic,
            Debounce::default().with_window(USUAL),
            Weights::built_in(),
            SECOND * 2,
        );
        assert_eq!((score.caught, score.drops, score.split, score.answers), (2, 1, 1, 4));
        assert_eq!(score.wait, Duration::from_millis(1500));
    }
}
