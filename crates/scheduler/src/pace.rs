//! How long to wait after a setback, and when the API allowance is short.

use std::time::Duration;

use downpour_salesforce::{ApiUsage, Budget};

/// Each divides the next, so objects that wait for multiples of them meet again and share calls.
const STEPS: [u64; 7] = [5, 10, 30, 60, 300, 900, 3600];

/// What is left of the budget is spread over this long. The usage covers a rolling day, so by then
/// some of it has come back.
const HORIZON_SECONDS: u64 = 6 * 60 * 60;

/// A length of wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Step(usize);

impl Step {
    pub const FIVE_MINUTES: Self = Self(4);
    pub const QUARTER_HOUR: Self = Self(5);
    pub const HOUR: Self = Self(6);

    /// One longer than `last`, up to `longest`.
    pub fn after(last: Option<Self>, longest: Self) -> Self {
        last.map_or(Self(0), |last| Self(last.0 + 1)).min(longest)
    }

    pub fn length(self) -> Duration {
        Duration::from_secs(STEPS[self.0])
    }

    pub fn next_multiple(self, uptime: Duration) -> Duration {
        Duration::from_secs((uptime.as_secs() / STEPS[self.0] + 1) * STEPS[self.0])
    }

    /// The pace at which what is left after `reserve` lasts. `None` while over a quarter of the
    /// budget is left.
    pub fn affordable(
        budget: Budget,
        usage: ApiUsage,
        reserve: f64,
        objects: usize,
    ) -> Option<Self> {
        if budget.left(usage, 0.0) > budget.ceiling(usage) / 4 {
            return None;
        }
        // Describes and delete logs go 25 to a call, and counts 5.
        let calls_a_pass = 4 + objects as u64 * 7 / 25;
        let seconds = calls_a_pass * HORIZON_SECONDS / budget.left(usage, reserve).max(1);
        let step = STEPS.iter().position(|step| *step >= seconds);
        Some(step.map_or(Self::HOUR, Self).min(Self::QUARTER_HOUR))
    }
}
