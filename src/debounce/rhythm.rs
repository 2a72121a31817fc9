//! What has been learned of one person's way of writing.

use super::FOLLOW_UP;
use crate::support::time::Time;

/// In seconds.
const RATED_GAPS: [f64; 3] = [4.0, 8.0, 15.0];

#[derive(Clone, Copy, Debug)]
pub struct Rhythm {
    pub last_message_at: Option<Time>,
    /// In milliseconds.
    pub last_window: i64,
    /// How many in a million of their recent gaps were within each of [`RATED_GAPS`].
    pub rates: [i64; 3],
    pub gaps_seen: u32,
    /// Zero for a burst's first message.
    pub place_in_burst: u32,
}

impl Default for Rhythm {
    fn default() -> Self {
        Self {
            last_message_at: None,
            last_window: 0,
            rates: [30_000, 80_000, 150_000],
            gaps_seen: 0,
            place_in_burst: 0,
        }
    }
}

impl Rhythm {
    /// Returns the seconds since their last message.
    pub fn observe(&mut self, at: Time) -> f64 {
        let Some(last) = self.last_message_at.replace(at) else { return f64::MAX };
        let gap = at.since(last);
        // The usual rates count as six gaps, and the rates follow about the last forty.
        self.gaps_seen = (self.gaps_seen + 1).min(34);
        for (rate, most) in self.rates.iter_mut().zip(RATED_GAPS) {
            *rate += (i64::from(gap.as_secs_f64() <= most) * 1_000_000 - *rate)
                / i64::from(self.gaps_seen + 6);
        }
        self.place_in_burst =
            if gap <= FOLLOW_UP { self.place_in_burst.saturating_add(1) } else { 0 };
        gap.as_secs_f64()
    }
}
