//! Limits how often something may be asked for.

use std::num::NonZeroU32;

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use crate::Refusal;

pub struct Throttle {
    limiter: DefaultDirectRateLimiter,
    per_second: NonZeroU32,
}

impl Throttle {
    pub fn new(per_second: u32, burst: u32) -> Self {
        let [per_second, burst] =
            [per_second, burst].map(|it| NonZeroU32::new(it).unwrap_or(NonZeroU32::MIN));
        let limiter = RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst));
        Self {
            limiter,
            per_second,
        }
    }

    pub fn admit(&self) -> Result<(), Refusal> {
        self.limiter.check().map_err(|_| {
            let message = format!(
                "more than {} such requests a second have come",
                self.per_second
            );
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                message,
                "wait a second, and send it again",
            )
        })
    }
}
