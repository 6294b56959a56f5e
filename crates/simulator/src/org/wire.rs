//! Logins, faults, hooks and the request log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::log::Log;
use crate::rules::{Armed, Hook};
use crate::{Credentials, Fault, Job, On, Org, Request, Rule, Stats};

impl Org {
    pub fn credentials(&self) -> Credentials {
        let state = self.state();
        state.sessions.credentials(&state.settings)
    }

    /// A new access token, with no login request.
    pub fn access_token(&self) -> String {
        let mut state = self.state();
        let now = state.db.now;
        state.sessions.open(now, false)
    }

    pub fn expire_tokens(&self) {
        self.state().sessions.expire_access_tokens();
    }

    /// Ends the refresh token, and the access tokens made from it.
    pub fn revoke_refresh_token(&self) {
        self.state().sessions.revoke_refresh_token();
    }

    /// For this long a refresh gets `invalid_grant`, as when another is being processed. The token
    /// stays good.
    pub fn occupy_refresh_token(&self, time: Duration) {
        let mut state = self.state();
        state.sessions.refreshing_until = state.db.now + time;
    }

    /// Starts a new chain of refresh tokens, as when a person authorises the app again.
    pub fn grant_refresh_token(&self) -> String {
        self.state().sessions.grant_refresh_token();
        self.credentials().refresh_token
    }

    /// Has other applications use all of the daily allowance but this many calls. They give it
    /// back when [`Settings::calls_by_others`](crate::Settings::calls_by_others) is lowered.
    pub fn leave_api_calls(&self, calls: u64) {
        self.state().leave_calls(calls);
    }

    /// At most one fault strikes a request: that of the earliest rule that picks it.
    pub fn inject(&self, fault: Fault, on: On) -> Rule {
        Armed::add(&mut self.state().rules.faults, on, fault)
    }

    /// Strikes about this share of all requests with one of [`Fault::passing`].
    pub fn inject_passing_faults(&self, share: f64) {
        let faults = Fault::passing();
        let chance = share / faults.len() as f64;
        for fault in faults {
            self.inject(fault, On::any().chance(chance));
        }
    }

    pub fn clear_faults(&self) {
        self.state().rules.faults.clear();
    }

    /// Runs `hook` before the org looks at a request.
    pub fn before(&self, on: On, hook: impl FnMut(&Org) + Send + 'static) -> Rule {
        Armed::add(&mut self.state().rules.before, on, self.bind(hook))
    }

    /// Runs `hook` once an answer is settled, and before the client has it.
    pub fn after(&self, on: On, hook: impl FnMut(&Org) + Send + 'static) -> Rule {
        Armed::add(&mut self.state().rules.after, on, self.bind(hook))
    }

    /// The org owns its hooks, so a hook refers to the org weakly.
    fn bind(&self, mut hook: impl FnMut(&Org) + Send + 'static) -> Hook {
        let (state, contents) = (Arc::downgrade(&self.state), self.contents.clone());
        Arc::new(Mutex::new(move || {
            let state = state.upgrade().expect("only a live org runs its hooks");
            let contents = contents.clone();
            hook(&Org { state, contents });
        }))
    }

    /// The latest 100,000 requests, in the order answered: a composite call follows its parts.
    pub fn requests(&self) -> Vec<Request> {
        self.state().log.requests.iter().cloned().collect()
    }

    pub fn stats(&self) -> Stats {
        self.state().log.stats.clone()
    }

    /// Starts [`requests`](Self::requests) and [`stats`](Self::stats) afresh. The allowance stays used.
    pub fn clear_log(&self) {
        self.state().log = Log::default();
    }

    /// Every Bulk job of either API, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.state().job_summaries()
    }
}
