//! What a day of `run` will cost, for `plan` and `check`.

use downpour_config::Result;
use downpour_engine::{Day, DaySummary, Engine, Forecast};
use downpour_model::error::Outcome;
use serde::Serialize;

use crate::terminal::text::{counted, number};

#[derive(Serialize)]
pub struct DayOfRun {
    #[serde(flatten)]
    day: DaySummary,
    /// From 0 to 1, or more. `None` if the org does not report its allowance.
    share_of_allowance: Option<f64>,
}

impl DayOfRun {
    /// `None` if the forecast was cut short, since some objects' costs are then missing.
    pub async fn of(engine: &Engine, forecast: &Forecast) -> Result<Option<Self>> {
        let mut outcomes = forecast.objects.iter().map(|object| object.outcome);
        if outcomes.any(|it| matches!(it, Outcome::Stopped | Outcome::Interrupted)) {
            return Ok(None);
        }
        let day = engine.forecast_day(forecast).await?;
        let usage = engine.client().usage().filter(|usage| usage.allowed > 0);
        Ok(Some(Self {
            share_of_allowance: usage.map(|usage| day.api_calls as f64 / usage.allowed as f64),
            day,
        }))
    }

    /// The words that follow "a day of `run` costs".
    fn cost(&self) -> String {
        let mut cost = format!("about {}", counted(self.day.api_calls, "API call"));
        if let Some(share) = self.share_of_allowance {
            cost += &format!(", {:.1}% of the org's allowance", share * 100.0);
        }
        match self.day.slowed_pace().zip(self.day.target) {
            Some((pace, target)) => format!(
                "{cost}; five minutes would take more than {}, so it syncs {pace}",
                number(target)
            ),
            None => format!("{cost}; no object is slowed"),
        }
    }

    pub fn in_brief(&self) -> String {
        let busy = counted(self.day.busy_objects, "busy object");
        format!("with {busy}, a day costs {}", self.cost())
    }

    pub fn in_full(&self) -> String {
        format!(
            "A day of `run` would cost {}.\nThis takes a table to be busy if it has changes waiting \
             or got some in the last {}, and to be quiet otherwise: {} busy, {} quiet, and {} with \
             a `schedule`.",
            self.cost(),
            humantime::format_duration(Day::BUSY_FOR),
            number(self.day.busy_objects),
            number(self.day.quiet_objects),
            number(self.day.scheduled_objects),
        )
    }
}
