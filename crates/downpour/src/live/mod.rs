//! `check --live`: what downpour assumes about the API, tested on the user's own org by reading.

pub mod access;
mod assumptions;
mod bulk;
mod clock;
mod deletes;
mod jobs;
mod logs;
mod queries;
pub mod shareable;
mod subject;
mod trial;
mod updates;

use std::time::{Duration, Instant};

use downpour_config::Exit;
use downpour_model::error::Outcome;
use downpour_salesforce::{ApiVersion, Catalog, Client};
use serde::{Serialize, Serializer};

use self::assumptions::{self as assumed, Assumption};
use self::deletes::LogSample;
use self::subject::Subject;
use self::trial::{Evidence, Trial, Unproven, given, refuted, twice};

#[derive(Serialize)]
pub struct Report {
    /// The object whose rows were read.
    pub object: Option<String>,
    pub assumptions: Vec<Finding>,
    pub api_calls: u64,
    #[serde(skip)]
    api_version: ApiVersion,
    #[serde(skip)]
    pub exit: Exit,
}

#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub assumption: &'static Assumption,
    pub result: Verdict,
    #[serde(serialize_with = "as_text")]
    pub evidence: Evidence,
    #[serde(skip)]
    api_calls: u64,
    #[serde(skip)]
    took: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    DoesNotHold,
    Untested,
}

fn as_text<S: Serializer>(evidence: &Evidence, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&evidence.text)
}

/// Tests on the largest of the first few `objects` that have stamps and a delete log.
pub async fn run(client: &Client, objects: &[&str]) -> Report {
    let client = &client.metered();
    let catalog = client.describe_global().await.map_err(Unproven::from);
    let subject = async { Subject::choose(client, given(&catalog)?, objects).await }.await;
    let mut trials = Trials {
        client,
        subject: &subject,
        findings: Vec::new(),
        outcome: Outcome::Complete,
    };
    trials.of_queries().await;
    trials.of_logs().await;
    trials.of_jobs().await;
    trials.of_the_org(&catalog, objects).await;
    let name = |subject: &Subject| subject.describe.name.to_string();
    Report {
        object: subject.as_ref().ok().map(name),
        assumptions: trials.findings,
        api_calls: client.calls(),
        api_version: client.api_version(),
        exit: trials.outcome.into(),
    }
}

struct Trials<'a> {
    client: &'a Client,
    subject: &'a Trial<Subject>,
    findings: Vec<Finding>,
    /// The worst so far.
    outcome: Outcome,
}

impl Trials<'_> {
    async fn of_queries(&mut self) {
        use {clock::*, queries::*};
        self.on_rows(&assumed::CLOCK, no_stamp_is_ahead).await;
        self.on_rows(&assumed::WHOLE_SECONDS, async |it| {
            stamps_are_whole_seconds(it)
        })
        .await;
        self.twice(&assumed::STAMP_FILTER, filter_includes_its_bound)
            .await;
        self.on_rows(&assumed::ID_FORM, async |it| ids_are_well_formed(it))
            .await;
        self.twice(&assumed::ID_ORDER, ids_are_in_byte_order).await;
        self.twice(&assumed::ID_DESCENDING, ids_can_descend).await;
        self.on_rows(&assumed::PAGING, async |it| pages_add_up(it))
            .await;
        self.twice(&assumed::COUNT, count_equals_rows).await;
        self.twice(&assumed::COUNT_LIMIT, count_takes_a_limit).await;
        self.twice(&assumed::QUERY_ALL, query_all_has_all).await;
        self.on_rows(&assumed::LONG_QUERY, long_query_passes).await;
    }

    async fn of_logs(&mut self) {
        let subject = self.subject;
        let ends = &async { logs::Ends::ask(given(subject)?).await }.await;
        self.test(&assumed::UPDATED_END, async { given(ends)?.of_updates() })
            .await;
        self.on_rows(&assumed::UPDATED_NOW, async |it| {
            updates::this_minute_is_listed(it, given(ends)?).await
        })
        .await;
        self.on_rows(&assumed::UPDATED_ROWS, async |it| {
            updates::listing_equals_query(it, given(ends)?).await
        })
        .await;
        self.test(&assumed::DELETED_END, async { given(ends)?.of_deletes() })
            .await;
        self.on_rows(&assumed::COVERED_AGREES, async |it| {
            match given(ends)?.cover_the_same() {
                // A minute may have ended between the two answers.
                Err(Unproven::Refuted(_)) => logs::Ends::ask(it).await?.cover_the_same(),
                outcome => outcome,
            }
        })
        .await;

        let log = &async { LogSample::read(given(subject)?, given(ends)?).await }.await;
        self.test(&assumed::LATEST_COVERED, async {
            clock::latest_covered_is_recent(given(log)?)
        })
        .await;
        self.on_rows(&assumed::DELETE_STAMP, async |it| {
            deletes::stamps_move(it, given(log)?).await
        })
        .await;
        self.on_rows(&assumed::DELETE_LOG, async |it| {
            deletes::bin_is_logged(it, given(log)?).await
        })
        .await;
        self.twice(&assumed::FULL_COMPOSITE, async |it| {
            logs::full_composite_passes(it, given(ends)?).await
        })
        .await;
    }

    async fn of_jobs(&mut self) {
        let extract = &async { bulk::BulkExtract::run(given(self.subject)?).await }.await;
        self.on_rows(&assumed::BULK_VALUES, async |it| {
            given(extract)?.equals_rest(it).await
        })
        .await;
        self.test(&assumed::BULK_COUNTS, async {
            given(extract)?.counts_agree()
        })
        .await;
        self.test(&assumed::RESULT_PAGES, async {
            given(extract)?.pages_are_listed()
        })
        .await;
        self.on_rows(&assumed::SMALLER_PAGE, async |it| {
            given(extract)?.pages_can_shrink(it).await
        })
        .await;
        self.on_rows(&assumed::EMPTY_JOB, jobs::empty_job_is_quick)
            .await;
    }

    async fn of_the_org(&mut self, catalog: &Trial<Catalog>, objects: &[&str]) {
        let client = self.client;
        self.test(&assumed::HISTORY_LOG, async {
            logs::histories_share_a_log(client, given(catalog)?, objects).await
        })
        .await;
        self.test(
            &assumed::RETRIEVEABLE,
            twice(async || access::retrieveable_is_true(client, given(catalog)?, objects).await),
        )
        .await;
        self.test(&assumed::PERMISSIONS, access::permissions_are_told(client))
            .await;
        self.test(&assumed::USAGE_HEADER, async { usage_header(client) })
            .await;
    }

    async fn twice(
        &mut self,
        assumption: &'static Assumption,
        trial: impl AsyncFn(&Subject) -> Trial,
    ) {
        self.on_rows(assumption, async |it| twice(async || trial(it).await).await)
            .await;
    }

    async fn on_rows(
        &mut self,
        assumption: &'static Assumption,
        trial: impl AsyncFn(&Subject) -> Trial,
    ) {
        let subject = self.subject;
        self.test(assumption, async { trial(given(subject)?).await })
            .await;
    }

    async fn test(&mut self, assumption: &'static Assumption, trial: impl Future<Output = Trial>) {
        let (began, calls_before) = (Instant::now(), self.client.calls());
        let (result, evidence, outcome) = match Box::pin(trial).await {
            Ok(it) => (Verdict::Holds, it, Outcome::Complete),
            Err(Unproven::Refuted(it)) if assumption.essential => {
                (Verdict::DoesNotHold, it, Outcome::Failed)
            }
            Err(Unproven::Refuted(it)) => (Verdict::DoesNotHold, it, Outcome::Complete),
            Err(Unproven::Untested(it)) => (Verdict::Untested, it, Outcome::Complete),
            Err(Unproven::Unaffordable(it)) => (Verdict::Untested, it, Outcome::Stopped),
        };
        self.outcome = self.outcome.max(outcome);
        self.findings.push(Finding {
            assumption,
            result,
            evidence,
            api_calls: self.client.calls() - calls_before,
            took: began.elapsed(),
        });
    }
}

fn usage_header(client: &Client) -> Trial {
    match client.usage() {
        Some(usage) => Ok(Evidence::of(format!(
            "it reads {}/{}",
            usage.used, usage.allowed
        ))),
        None => refuted("no answer had `api-usage` in Sforce-Limit-Info"),
    }
}
