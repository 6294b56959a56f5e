//! Limits the requests in flight.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Permits {
    all: Pool,
    /// A result page keeps its permit while it is read, so long work could otherwise hold them all.
    background: Pool,
}

/// The right to have one request in flight.
pub(crate) struct Permit {
    _own: OwnedSemaphorePermit,
    _background: Option<OwnedSemaphorePermit>,
}

struct Pool {
    free: Arc<Semaphore>,
    size: usize,
}

impl Permits {
    pub fn new(concurrency: usize) -> Self {
        let pool = |size| Pool {
            free: Arc::new(Semaphore::new(size)),
            size,
        };
        Self {
            all: pool(concurrency),
            background: pool((concurrency * 3 / 4).max(1)),
        }
    }

    pub fn count(&self, is_background: bool) -> usize {
        if is_background {
            self.background.size
        } else {
            self.all.size
        }
    }

    pub async fn take(&self, is_background: bool) -> Permit {
        let background = match is_background {
            true => Some(self.background.take().await),
            false => None,
        };
        Permit {
            _own: self.all.take().await,
            _background: background,
        }
    }
}

impl Pool {
    async fn take(&self) -> OwnedSemaphorePermit {
        let permit = self.free.clone().acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }
}
