//! How long to wait for a person's next message. Everything here is pure.
//!
//! `auto` takes the window with the best chance of catching a follow-up, less a price on waiting in
//! vain. The price moves until the bot catches a little more than its patience's fixed window would.

pub mod fit;
pub mod gaps;
mod look;
pub mod replay;
mod rhythm;

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use self::gaps::{HORIZONS, Weights};
pub use self::{look::Cues, rhythm::Rhythm};
use crate::{
    settings::{Debounce, Patience, Window},
    support::time::{Time, millis},
};

/// A message that comes within this of the last is a follow-up.
pub const FOLLOW_UP: Duration = Duration::from_secs(15);
/// In seconds.
const SHORTEST: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChosenWindow {
    pub length: Duration,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Fixed,
    Question,
    Choice,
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
    InBurst,
    Likely,
    AfterDrop,
}

impl Reason {
    /// The least window in seconds, for what logs of text cannot teach.
    fn least(self, patience: Patience) -> f64 {
        let least = match self {
            Self::Fragment | Self::File => 1.4,
            Self::TrailsOff | Self::Forward | Self::SplitPaste => 2.0,
            Self::FileWithoutCaption => 3.0,
            _ => return SHORTEST,
        };
        if patience == Patience::Patient { 5.0 } else { least }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Fixed => "the fixed window",
            Self::Question => "a whole question",
            Self::Choice => "a choice that was offered",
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
            Self::InBurst => "in the middle of a burst",
            Self::Likely => "people often go on after such a message",
            Self::AfterDrop => "the last window was too short",
        }
    }
}

/// What one process has learned of its model and its traffic.
#[derive(Clone, Copy)]
pub struct Pace {
    pub model_time: Duration,
    /// The logarithm of the price on waiting, against the usual price.
    price_shift: f64,
}

impl Pace {
    pub fn new(model_time: Duration) -> Self {
        Self { model_time, price_shift: 0.0 }
    }

    pub fn note_answer(&mut self, took: Duration) {
        self.model_time = (self.model_time * 7 + took.min(FOLLOW_UP)) / 8;
    }
}

impl Patience {
    /// The fixed window to match in seconds, and the usual price of a second, in follow-ups.
    fn terms(self) -> (f64, f64) {
        match self {
            Self::Quick => (1.5, 0.025),
            Self::Normal => (3.0, 0.015),
            Self::Patient => (5.0, 0.012),
        }
    }
}

/// Chooses a message's window, and learns from its timing.
pub fn choose(
    settings: Debounce,
    weights: &Weights,
    cues: &Cues,
    rhythm: &mut Rhythm,
    pace: &mut Pace,
) -> ChosenWindow {
    let gap = rhythm.observe(cues.at);
    let choice = match settings.window {
        Window::Fixed(length) => ChosenWindow { length, reason: Reason::Fixed },
        Window::Auto => weigh(settings, weights, cues, rhythm, gap, pace),
    };
    rhythm.last_window = millis(choice.length);
    choice
}

fn weigh(
    settings: Debounce,
    weights: &Weights,
    cues: &Cues,
    rhythm: &Rhythm,
    gap: f64,
    pace: &mut Pace,
) -> ChosenWindow {
    /// The catch to aim for, against the fixed window's, since the model is fitted to other people.
    const MARGIN: f64 = 1.15;
    let chances = weights.chances(&gaps::features(cues, rhythm, gap));
    let (model_time, longest) = (pace.model_time.as_secs_f64(), settings.max_wait.as_secs_f64());
    let (to_match, usual_price) = settings.patience.terms();

    let catch = |window: f64| chances.within(window + model_time);
    let price = usual_price * pace.price_shift.exp() * (1.0 - chances.within(f64::MAX));
    let worth = |window: &f64| catch(*window) - price * window;
    let windows =
        HORIZONS.into_iter().map(|horizon| (horizon - model_time).max(SHORTEST).min(longest));
    let best =
        windows.fold(SHORTEST, |best, next| if worth(&next) > worth(&best) { next } else { best });

    let looks = cues.looks();
    let least = match (looks, settings.patience) {
        (Reason::Fragment, Patience::Normal)
        | (Reason::Fragment | Reason::TrailsOff, Patience::Quick)
            if cues.has_letter_case() =>
        {
            SHORTEST
        }
        _ => looks.least(settings.patience),
    };
    let last_window = rhythm.last_window as f64 / 1000.0;
    let has_dropped = gap > last_window && gap <= last_window + model_time;
    let (window, reason) = match looks {
        Reason::Question | Reason::Choice => (SHORTEST, looks),
        _ if has_dropped && gap > best.max(least) => (gap, Reason::AfterDrop),
        _ if best <= least => (least, looks),
        Reason::Fragment | Reason::TrailsOff => (best, looks),
        _ if rhythm.place_in_burst > 0 => (best, Reason::InBurst),
        _ if rhythm.rates[2] > Rhythm::default().rates[2] => (best, Reason::Rhythm),
        _ => (best, Reason::Likely),
    };
    let window = window.min(longest);
    let aim = (catch(to_match) * MARGIN).min(chances.within(f64::MAX));
    pace.price_shift = (pace.price_shift + 0.05 * (catch(window) - aim)).clamp(-1.0, 1.0);
    ChosenWindow { length: Duration::from_millis((window * 1000.0).round() as u64), reason }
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
        let (mut rhythm, mut pace) = (Rhythm::default(), Pace::new(Duration::from_secs(2)));
        let mut window = |&(at, text)| {
            let cues = Cues::of_text(Time::from_seconds(at), text);
            choose(settings, Weights::built_in(), &cues, &mut rhythm, &mut pace)
        };
        messages.iter().map(|message| millis(window(message).length)).collect()
    }

    #[test]
    fn a_patient_bot_merges_fragments_typed_four_seconds_apart() {
        let patient = Debounce::default().with(Patience::Patient);
        let burst = windows(
            patient,
            &[(0, "hi"), (4, "quick question"), (8, "เสื้อสีแดง"), (12, "the red one in size M")],
        );
        assert!(burst.iter().all(|window| *window > 4000), "{burst:?}");
    }

    #[test]
    fn a_habit_of_going_on_is_learned_but_never_delays_a_question() {
        let line = "The printer on the second floor is broken again today.";
        let bursts =
            (0..12).map(|n| (n / 3 * 100 + n % 3 * 6, line)).chain([(500, "can you fix it?")]);
        let windows = windows(Debounce::default(), &bursts.collect::<Vec<_>>());
        assert!(windows[0] < 2000 && windows[9] >= 4000 && windows[12] == 100, "{windows:?}");
    }

    #[test]
    fn a_slow_model_catches_follow_ups_by_itself() {
        let (cues, pace) = (Cues::of_text(Time(0), "hi"), &mut Pace::new(FOLLOW_UP));
        let choice =
            choose(Debounce::default(), Weights::built_in(), &cues, &mut Rhythm::default(), pace);
        assert_eq!(millis(choice.length), 100);
    }

    #[test]
    fn a_pressed_choice_is_whole_however_short_its_label() {
        let (cues, pace) = (
            Cues { is_choice: true, ..Cues::of_text(Time(0), "Later") },
            &mut Pace::new(Duration::ZERO),
        );
        let patient = Debounce::default().with(Patience::Patient);
        let choice = choose(patient, Weights::built_in(), &cues, &mut Rhythm::default(), pace);
        assert_eq!(millis(choice.length), 100);
    }

    #[test]
    fn no_window_exceeds_max_wait() {
        let settings = toml::from_str("max_wait = '1s'").unwrap();
        assert_eq!(windows(settings, &[(0, "so,")]), [1000]);
    }
}
