//! How long to wait after a setback, and when the API allowance is short.

use std::time::Duration;

use downpour_engine::{Cost, Day};
use downpour_salesforce::{ApiUsage, Budget};

/// In seconds. Each divides the next, so delayed objects fall due together and share calls.
const DELAYS: [u64; 7] = [5, 10, 30, 60, 300, 900, 3600];

/// What is left of the budget is spread over this long. The usage covers a rolling day, so by then
/// some of it has come back.
const HORIZON: Duration = Duration::from_hours(6);
const DAY: Duration = Duration::from_hours(24);

/// An index into [`DELAYS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Delay(usize);

impl Delay {
    const HALF_MINUTE: Self = Self(2);
    const MINUTE: Self = Self(3);
    pub const FIVE_MINUTES: Self = Self(4);
    pub const QUARTER_HOUR: Self = Self(5);
    pub const HOUR: Self = Self(6);

    /// The next delay after `last`, up to `longest`.
    pub fn after(last: Option<Self>, longest: Self) -> Self {
        last.map_or(Self(0), |last| Self(last.0 + 1)).min(longest)
    }

    /// How soon to come back to a comparison that has been pending for this long.
    pub fn for_upkeep(pending_for: Duration) -> Self {
        match pending_for.as_secs() {
            ..90 => Self::HALF_MINUTE,
            90..300 => Self::MINUTE,
            _ => Self::FIVE_MINUTES,
        }
    }

    pub fn length(self) -> Duration {
        Duration::from_secs(DELAYS[self.0])
    }

    pub fn next_multiple(self, uptime: Duration) -> Duration {
        Duration::from_secs((uptime.as_secs() / DELAYS[self.0] + 1) * DELAYS[self.0])
    }

    /// The pace at which one worker's share of what is left after `reserve` lasts. `None` while over
    /// a quarter of the budget is left.
    pub fn affordable(
        budget: Budget,
        usage: ApiUsage,
        reserve: f64,
        workers: u64,
        day: &Day,
    ) -> Option<Self> {
        if budget.left(usage, 0.0) > budget.ceiling(usage) / 4 {
            return None;
        }
        let a_day = (budget.left(usage, reserve) / workers) as f64 * DAY.div_duration_f64(HORIZON);
        let lasts = |delay: &Self| {
            // Triggers may start a pass at every step, whatever the schedules say.
            let triggered = Cost::LEAST_OF_A_PASS * DAY.div_duration_f64(delay.length());
            day.calls(delay.length()).max(triggered) <= a_day
        };
        let shorter = (0..Self::QUARTER_HOUR.0).map(Self).find(lasts);
        Some(shorter.unwrap_or(Self::QUARTER_HOUR))
    }
}
