//! Limits the requests in flight.
//!
//! A result page stays open until its reader has taken it, and that reader may first need a request
//! of its own. So pages never hold all the permits. Any other request ends without anyone's help.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Purpose;

const LARGE_ANSWERS_AT_ONCE: usize = 2;

pub(crate) struct Permits {
    /// For gathering a large answer in memory.
    pub large_answers: Semaphore,
    all: Pool,
    /// Caps background work, which could otherwise hold every permit.
    background: Pool,
}

/// The right to have one request in flight.
pub(crate) struct Permit {
    _held: Vec<OwnedSemaphorePermit>,
}

struct Pool {
    requests: Arc<Semaphore>,
    pages: Arc<Semaphore>,
    size: usize,
}

impl Permits {
    pub fn new(concurrency: usize) -> Self {
        Self {
            large_answers: Semaphore::new(LARGE_ANSWERS_AT_ONCE),
            all: Pool::new(concurrency),
            background: Pool::new((concurrency * 3 / 4).max(1)),
        }
    }

    pub fn count(&self, is_background: bool) -> usize {
        if is_background {
            self.background.size
        } else {
            self.all.size
        }
    }

    pub async fn take(&self, is_background: bool, purpose: Purpose) -> Permit {
        let mut gates = Vec::new();
        if is_background {
            gates.extend(self.background.gates(purpose));
        }
        gates.extend(self.all.gates(purpose));
        let mut held = Vec::new();
        for gate in gates {
            held.push(gate.acquire_owned().await.expect("it is never closed"));
        }
        Permit { _held: held }
    }
}

impl Pool {
    fn new(size: usize) -> Self {
        Self {
            requests: Arc::new(Semaphore::new(size)),
            pages: Arc::new(Semaphore::new((size - 1).max(1))),
            size,
        }
    }

    /// What a request must pass, in order.
    fn gates(&self, purpose: Purpose) -> Vec<Arc<Semaphore>> {
        match purpose {
            // The only permit is left to the page's reader.
            Purpose::Results if self.size == 1 => vec![self.pages.clone()],
            Purpose::Results => vec![self.pages.clone(), self.requests.clone()],
            _ => vec![self.requests.clone()],
        }
    }
}
