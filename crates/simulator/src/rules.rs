//! Which requests a fault or a hook applies to.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use fastrand::Rng;

use crate::{Endpoint, Fault, Request};

type Predicate = Box<dyn Fn(&Request) -> bool + Send>;
pub(crate) type Hook = Arc<Mutex<dyn FnMut() + Send>>;

/// Picks requests: by default the next one that matches, once.
///
/// Subrequests of a composite call match like any other, so a rule holds however the reader
/// packs its queries. Only a bare [`On::any`] passes over them.
#[must_use]
pub struct On {
    conditions: Vec<Predicate>,
    skip: usize,
    times: usize,
    chance: f64,
}

macro_rules! endpoint_constructors {
    ($($(#[$doc:meta])* $function:ident => $($endpoint:ident)|+,)*) => {$(
        $(#[$doc])*
        pub fn $function() -> Self {
            Self::any().when(|request| matches!(request.endpoint, $(Endpoint::$endpoint)|+))
        }
    )*};
}

impl On {
    pub fn any() -> Self {
        Self {
            conditions: Vec::new(),
            skip: 0,
            times: 1,
            chance: 1.0,
        }
    }

    pub fn endpoint(endpoint: Endpoint) -> Self {
        Self::any().when(move |request| request.endpoint == endpoint)
    }

    endpoint_constructors! {
        login => Token | SoapLogin,
        describe => Describe,
        /// The first page of a REST query for rows; not a count.
        query => Query,
        count => Count,
        /// A later page of a REST query.
        next_page => NextPage,
        get_deleted => Deleted,
        get_updated => Updated,
        blob => Blob,
        /// The start of a Bulk query. In Bulk API 1.0 that is its batch, which holds the SOQL.
        bulk_create => BulkCreate,
        bulk_status => BulkStatus,
        bulk_results => BulkResults,
        /// The start of a read, by REST or Bulk.
        read => Query | BulkCreate,
        /// Whatever carries SOQL or pages through its REST result: reads, counts and later pages.
        soql => Query | Count | NextPage | BulkCreate,
        /// Any page of rows, by REST or Bulk.
        page => Query | NextPage | BulkResults,
    }

    /// Adds a condition. It must not call the [`Org`](crate::Org).
    pub fn when(mut self, condition: impl Fn(&Request) -> bool + Send + 'static) -> Self {
        self.conditions.push(Box::new(condition));
        self
    }

    pub fn object(self, name: &str) -> Self {
        let name = name.to_owned();
        self.when(move |request| request.is_for(&name))
    }

    pub fn soql_containing(self, text: &str) -> Self {
        let text = text.to_owned();
        self.when(move |request| {
            request
                .soql
                .as_ref()
                .is_some_and(|soql| soql.contains(&text))
        })
    }

    /// Sticks to the Bulk job of the first request that meets the conditions before this one:
    /// `On::bulk_results().one_job().always()` spares every other job.
    pub fn one_job(self) -> Self {
        let first = OnceLock::new();
        self.when(move |request| {
            request
                .job
                .is_some_and(|job| *first.get_or_init(|| job) == job)
        })
    }

    /// Lets this many matching requests pass first.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    /// Starts at the nth matching request, counting from 1.
    pub fn nth(self, n: usize) -> Self {
        self.skip(n.saturating_sub(1))
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Any matching request, with this probability, drawn from the org's seed. Put
    /// [`times`](Self::times) after it to set a bound.
    pub fn chance(self, chance: f64) -> Self {
        Self {
            chance,
            ..self.always()
        }
    }
}

/// A fault or hook that has been set.
#[derive(Clone, Debug)]
pub struct Rule(Arc<AtomicUsize>);

impl Rule {
    /// How often it has gone off.
    pub fn fired(&self) -> usize {
        self.0.load(Relaxed)
    }
}

pub(crate) struct Armed<T> {
    on: On,
    rule: Rule,
    action: T,
}

impl<T> Armed<T> {
    pub fn add(list: &mut Vec<Self>, on: On, action: T) -> Rule {
        let rule = Rule(Arc::default());
        list.push(Self {
            on,
            rule: rule.clone(),
            action,
        });
        rule
    }

    fn fires(&mut self, request: &Request, rng: &mut Rng) -> bool {
        let on = &mut self.on;
        if self.rule.fired() >= on.times || !on.conditions.iter().all(|holds| holds(request)) {
            return false;
        }
        if on.skip > 0 {
            on.skip -= 1;
            return false;
        }
        let fires = on.chance >= 1.0 || rng.f64() < on.chance;
        self.rule.0.fetch_add(fires.into(), Relaxed);
        fires
    }

    fn sees(&self, request: &Request) -> bool {
        !(request.nested && self.on.conditions.is_empty())
    }
}

#[derive(Default)]
pub(crate) struct Rules {
    pub faults: Vec<Armed<Fault>>,
    pub before: Vec<Armed<Hook>>,
    pub after: Vec<Armed<Hook>>,
}

/// At most one fault strikes a request: the earliest rule's. Later rules wait their turn.
pub(crate) fn due_fault(
    faults: &mut [Armed<Fault>],
    request: &Request,
    rng: &mut Rng,
) -> Option<Fault> {
    faults.iter_mut().find_map(|armed| {
        let seen = armed.sees(request) || armed.action.endpoints().is_some();
        (seen && armed.action.suits(request.endpoint) && armed.fires(request, rng))
            .then(|| armed.action.clone())
    })
}

pub(crate) fn due_hooks(hooks: &mut [Armed<Hook>], request: &Request, rng: &mut Rng) -> Vec<Hook> {
    let due = |armed: &mut Armed<Hook>| {
        (armed.sees(request) && armed.fires(request, rng)).then(|| armed.action.clone())
    };
    hooks.iter_mut().filter_map(due).collect()
}
