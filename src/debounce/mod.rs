//! How long to wait for a person's next message. Everything here is pure.
//!
//! `auto` gives each kind of message a short window of its own. It waits longer only where this
//! person has often gone on after such a message, and less readily the more it has made them wait
//! in vain. `docs/performance.md` says how the numbers were chosen.

mod look;
pub mod replay;

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

pub use self::look::Cues;
use crate::{
    settings::{Debounce, Window},
    time::{Time, millis},
};

/// A message that comes within this of the last is a follow-up.
pub const FOLLOW_UP: Duration = Duration::from_secs(10);
const QUICK: i64 = 200;
const LONGEST: i64 = 6000;
/// The mean wait, in milliseconds, that a person's last messages should come to.
const FAIR_WAIT: i64 = 650;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub length: Duration,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Fixed,
    Question,
    Sentence,
    Paragraph,
    Unpunctuated,
    Short,
    Fragment,
    TrailsOff,
    File,
    FileWithoutCaption,
    Forward,
    SplitPaste,
    Rhythm,
}

impl Reason {
    /// The least window in milliseconds, and how much likelier a follow-up is, in percent.
    fn weights(self) -> (i64, i64) {
        match self {
            Self::Fixed | Self::Rhythm | Self::Question => (QUICK, 0),
            Self::Paragraph => (QUICK, 40),
            Self::Sentence => (QUICK, 60),
            Self::Unpunctuated => (QUICK, 100),
            Self::Short => (QUICK, 125),
            Self::Fragment => (1400, 150),
            Self::File => (1400, 100),
            Self::TrailsOff | Self::Forward | Self::SplitPaste => (2000, 250),
            Self::FileWithoutCaption => (3000, 250),
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Fixed => "the fixed window",
            Self::Question => "a whole question",
            Self::Sentence => "a finished sentence",
            Self::Paragraph => "a long message",
            Self::Unpunctuated | Self::Short => "looks complete",
            Self::Fragment => "only a few words",
            Self::TrailsOff => "trails off",
            Self::File => "more files may follow",
            Self::FileWithoutCaption => "a file with no caption",
            Self::Forward => "a forward",
            Self::SplitPaste => "looks like a piece of a split paste",
            Self::Rhythm => "this person often goes on",
        }
    }
}

/// What has been learned of one person's way of writing. Times are in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Rhythm {
    pub last_message_at: Option<Time>,
    /// How many in a thousand of their recent messages were followed up.
    pub follow_up_rate: i64,
    pub follow_up_gap: Option<i64>,
    pub last_window: i64,
    /// How much longer than is fair they have waited in vain. Negative is credit.
    pub overwait: i64,
}

impl Default for Rhythm {
    fn default() -> Self {
        Self {
            last_message_at: None,
            follow_up_rate: 50,
            follow_up_gap: None,
            last_window: 0,
            overwait: 0,
        }
    }
}

impl Rhythm {
    fn observe(&mut self, at: Time) {
        let Some(last) = self.last_message_at.replace(at) else { return };
        let gap = at.since(last);
        let is_follow_up = gap <= FOLLOW_UP;
        self.follow_up_rate += (i64::from(is_follow_up) * 1000 - self.follow_up_rate) / 16;
        if is_follow_up {
            let usual = self.follow_up_gap.get_or_insert(millis(gap));
            *usual += (millis(gap) - *usual) / 4;
        } else {
            self.overwait = (self.overwait + self.last_window - FAIR_WAIT).max(-10_000);
        }
    }

    /// The window that would catch their usual follow-up, if one is likely enough.
    fn patience(&self, likelihood: i64) -> Option<i64> {
        let bar = 130 + self.overwait * 3 / 1000;
        let gap = self.follow_up_gap.filter(|_| self.follow_up_rate * likelihood / 100 >= bar)?;
        Some((gap + 1000).clamp(1500, LONGEST))
    }
}

/// Chooses a message's window, and learns from its timing.
pub fn choose(settings: Debounce, cues: &Cues, rhythm: &mut Rhythm) -> Choice {
    rhythm.observe(cues.at);
    let looks = cues.looks();
    let (least, likelihood) = looks.weights();
    let (length, reason) = match rhythm.patience(likelihood) {
        Some(patience) if patience > least => (patience, Reason::Rhythm),
        _ => (least, looks),
    };
    rhythm.last_window = length;
    match settings.window {
        Window::Fixed(length) => Choice { length, reason: Reason::Fixed },
        Window::Auto => Choice {
            length: Duration::from_millis(length.unsigned_abs()).min(settings.max_wait),
            reason,
        },
    }
}

/// A deleted message is often typed again.
pub fn after_deletion(settings: Debounce) -> Duration {
    match settings.window {
        Window::Fixed(length) => length,
        Window::Auto => Duration::from_millis(1500),
    }
}

pub fn deadline(now: Time, burst_start: Time, window: Duration, max_wait: Duration) -> Time {
    (now + window).min(burst_start + max_wait)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The windows, in milliseconds, of one person's messages at the given seconds.
    fn windows(settings: Debounce, messages: &[(i64, &str)]) -> Vec<i64> {
        let mut rhythm = Rhythm::default();
        let mut window = |&(at, text)| {
            choose(settings, &Cues::of_text(Time::from_seconds(at), text), &mut rhythm)
        };
        messages.iter().map(|message| millis(window(message).length)).collect()
    }

    #[test]
    fn fragments_typed_a_second_apart_stay_in_one_window_that_fits_their_pace() {
        let burst = windows(
            Debounce::default(),
            &[(0, "hi"), (1, "quick question"), (2, "where is my order")],
        );
        assert_eq!(burst, [1400, 2000, 2000]);
    }

    #[test]
    fn a_habit_of_going_on_is_learned_but_never_delays_a_question() {
        let line = "the printer is broken again";
        let bursts: Vec<_> = (0..12)
            .map(|n| (n / 3 * 100 + n % 3 * 3, line))
            .chain([(500, "can you fix it?")])
            .collect();
        let windows = windows(Debounce::default(), &bursts);
        assert_eq!((windows[0], windows[12]), (QUICK, QUICK));
        assert!(windows[9] > 3000, "{windows:?}");
    }

    #[test]
    fn no_window_exceeds_max_wait() {
        let settings = Debounce { max_wait: Duration::from_secs(1), ..Debounce::default() };
        assert_eq!(windows(settings, &[(0, "so,")]), [1000]);
    }
}
