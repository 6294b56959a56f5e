//! Restrictions that a pass finds while it reads.

use std::sync::{Arc, Mutex};

use downpour_model::read::Restrictions;
use downpour_model::watermark::OrgTime;

/// The restrictions as they stand during a pass. Clones share what any of them learns.
#[derive(Clone, Debug, Default)]
pub struct Learned(Arc<Mutex<Restrictions>>);

impl Learned {
    pub fn new(restrictions: Restrictions) -> Self {
        Self(Arc::new(Mutex::new(restrictions)))
    }

    pub fn get(&self) -> Restrictions {
        self.0.lock().expect("no holder panics").clone()
    }

    pub fn learn(&self, change: impl FnOnce(&mut Restrictions)) {
        change(&mut self.0.lock().expect("no holder panics"));
    }

    /// For the checkpoint of a pass that began `now`.
    pub fn dated(&self, now: OrgTime) -> Restrictions {
        let mut restrictions = self.get();
        if !restrictions.is_empty() {
            restrictions.since.get_or_insert(now);
        }
        restrictions
    }
}
