//! Asks the org, in as few calls as it takes, what the planner must know about many objects.
//!
//! It asks in two rounds, since order matters twice. What a log says of open transactions must be
//! known before rows are counted. And getUpdated leaves out a deleted row, so the delete log must be
//! read after it.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::TimeDelta;
use downpour_salesforce::{
    self as salesforce, Client, DeleteLog, DeleteWindow, Describe, ErrorKind, Questions,
    READS_A_CALL, UpdateLog,
};
use futures::future::join_all;

use super::tables::twin_settings;
use super::{Pass, Tables};
use crate::blind_spots::Permissions;
use crate::error::is_outage;
use crate::fetch::{Volume, diagnose};
use crate::forget::Forgotten;
use crate::panics::catch_panic_in;
use crate::plan::{COUNT_LIMIT, Draft, Facts, LogAnswer, News, Plan, Probe};
use crate::selection::{Presence, Target};
use crate::watermark::{Covered, OrgTime, delete_window};
use crate::{Absent, Error, Result};

/// An object, and what is known of it so far.
struct Subject {
    draft: Draft,
    probe: Probe,
    /// It has a delete log that is yet to be read.
    is_log_due: bool,
    log: Option<Arc<LogAnswer>>,
    /// By its own answer in the first round.
    covered: Covered,
    failure: Option<Error>,
}

impl Pass {
    /// One result for each object, in order.
    pub(super) async fn survey(
        &self,
        client: &Client,
        objects: &[(&Target, &Tables, &Describe)],
        forgotten: &Arc<Forgotten>,
        is_resync: bool,
    ) -> Vec<Result<Plan>> {
        let began = self.catalog.server_time;
        let subject = |&(target, tables, describe): &(&Target, &Tables, &Describe)| {
            let settings = match tables.twin {
                Some(_) => twin_settings(&target.settings),
                None => target.settings.clone(),
            };
            let (ledger, describe, now) = (tables.working(), describe.clone(), self.org_time());
            let replaced = tables.twin.as_ref().and(tables.main.committed());
            let draft = Draft::new(
                client.org_id(),
                (ledger, replaced),
                forgotten.clone(),
                describe,
                settings,
                now,
                is_resync,
            )?;
            Ok(Subject {
                probe: draft.probe(began),
                is_log_due: target.presence
                    == Presence::Queryable {
                        has_delete_log: true,
                    },
                log: None,
                covered: Covered::Unknown,
                failure: None,
                draft,
            })
        };
        let mut all: Vec<Result<Subject>> = objects
            .iter()
            .map(|object| catch_panic_in(|| subject(object)))
            .collect();
        let mut subjects: Vec<&mut Subject> = all.iter_mut().flatten().collect();

        first_round(client, &mut subjects, began).await;
        let answers = subjects.iter().map(|subject| subject.covered);
        let instance = match answers.fold(Covered::Unknown, Covered::or) {
            Covered::Unknown if !subjects.is_empty() => self.borrow_covered(client).await,
            known => Ok(known),
        };
        let permissions = second_round(client, &mut subjects, self.org_time()).await;

        let plan = |subject: Result<Subject>| {
            let subject = subject?;
            let Subject { draft, log, .. } = subject;
            let news = match (subject.failure, subject.probe) {
                (Some(error), _) => return Err(error),
                (None, Probe::Known(news)) => news,
                (None, _) => News::Unknown,
            };
            let later = log.as_deref().map_or(Covered::Unknown, covered);
            let covered = match (subject.covered, &news) {
                (own @ Covered::To(_), _) | (own @ Covered::AtMost(_), News::Listed(..)) => {
                    own.and(later)
                }
                _ => instance.clone()?,
            };
            let facts = Facts {
                blind_spots: permissions.blind_spots(&draft.describe, &draft.settings),
                repair: self.request.repair,
                began,
                covered,
                log,
                news,
            };
            catch_panic_in(|| draft.plan(facts))
        };
        all.into_iter().map(plan).collect()
    }

    /// Open transactions are the instance's, so any object's delete log tells of them.
    async fn borrow_covered(&self, client: &Client) -> salesforce::Result<Covered> {
        let logged = self
            .catalog
            .objects
            .iter()
            .filter(|object| object.replicateable && object.queryable);
        // Users are never deleted, so their log is short and never purged.
        let Some(lender) =
            logged.min_by_key(|object| (object.name.as_str() != "User", object.deletable))
        else {
            return Ok(Covered::Unknown);
        };
        let window = delete_window(&lender.name, None, self.catalog.server_time);
        match client
            .deleted_each(std::slice::from_ref(&window))
            .await
            .pop()
        {
            Some(Ok(log)) => Ok(Covered::of(&window, log.latest_covered)),
            // Going on without an answer that could have been had might lose a late commit.
            Some(Err(error)) if is_outage(&error) || error.kind() == ErrorKind::Stuck => Err(error),
            _ => Ok(Covered::Unknown),
        }
    }
}

/// getUpdated, and the delete logs of the objects that do without it.
async fn first_round(client: &Client, subjects: &mut [&mut Subject], began: OrgTime) {
    let update_window = |subject: &Subject| match &subject.probe {
        Probe::Updated(window) => Some(window.clone()),
        _ => None,
    };
    let logs = Logs::of(subjects, began, |subject| update_window(subject).is_none());
    let questions = Questions {
        updated: subjects.iter().filter_map(|it| update_window(it)).collect(),
        deleted: logs.windows.clone(),
        ..Questions::default()
    };
    let answers = client.ask(&questions).await;
    logs.hand_out(client, subjects, answers.deleted).await;
    let mut listings = answers.updated.into_iter();
    for subject in subjects {
        match update_window(subject) {
            Some(window) => subject.take_listing(&window, listings.next().expect("one each")),
            None => subject.covered = subject.log.as_deref().map_or(Covered::Unknown, covered),
        }
    }
}

/// The counts, the other delete logs, and the user's permissions.
async fn second_round(client: &Client, subjects: &mut [&mut Subject], now: OrgTime) -> Permissions {
    let count = |subject: &Subject| match &subject.probe {
        Probe::Count(query) if subject.failure.is_none() => Some(query.clone()),
        _ => None,
    };
    let drafts = subjects.iter().map(|subject| &subject.draft);
    let mut permissions = Permissions::needed_by(drafts.map(|it| (&it.describe, &it.settings)));
    let logs = Logs::of(subjects, now, |subject| subject.failure.is_none());
    let questions = Questions {
        deleted: logs.windows.clone(),
        counts: subjects.iter().filter_map(|it| count(it)).collect(),
        queries: permissions.queries(),
        is_impatient: subjects.len() > 1,
        ..Questions::default()
    };
    let answers = client.ask(&questions).await;
    logs.hand_out(client, subjects, answers.deleted).await;
    permissions.take(answers.queries);
    let (mut counts, mut taking) = (answers.counts.into_iter(), Vec::new());
    for subject in subjects {
        if count(subject).is_some() {
            taking.push(subject.take_count(client, counts.next().expect("one each"), now));
        }
    }
    join_all(taking).await;
    permissions
}

impl Subject {
    fn take_listing(&mut self, window: &DeleteWindow, answer: salesforce::Result<UpdateLog>) {
        use ErrorKind::{ReplicationWindow, TooManyIds};
        match answer {
            Ok(log) if log.latest_covered.is_some() => {
                self.covered = Covered::of(window, log.latest_covered);
                self.probe = Probe::Known(News::Listed(window.start, log.ids));
                return;
            }
            Err(error) if is_outage(&error) => self.failure = Some(error.into()),
            Err(error) if matches!(error.kind(), ReplicationWindow | TooManyIds) => {}
            _ => self.draft.source.learned.learn(|it| it.no_updated = true),
        }
        self.probe = self.draft.probe_by_count();
    }

    async fn take_count(&mut self, client: &Client, answer: salesforce::Result<u64>, now: OrgTime) {
        let is_first_pass = self.draft.is_first_pass();
        let source = &mut self.draft.source;
        let mut news = News::Unknown;
        match answer {
            Ok(COUNT_LIMIT) => news = News::Counted(Volume::About(COUNT_LIMIT)),
            Ok(rows) => news = News::Counted(Volume::Rows(rows)),
            Err(error) if is_outage(&error) => self.failure = Some(error.into()),
            Err(error) => match error.kind() {
                ErrorKind::Unanswered => source.may_be_slow = true,
                ErrorKind::Stuck => source.learned.learn(|it| it.no_count = true),
                ErrorKind::Timeout => {
                    source
                        .learned
                        .learn(|it| (it.no_count, it.is_slow) = (true, true));
                    if is_first_pass {
                        news = News::Counted(Volume::Huge);
                    }
                }
                kind if kind.is_refusal() => {
                    self.failure = diagnose(client, source, now).await.err();
                    if source.learned.get().by_parent.is_some() {
                        news = News::Counted(Volume::NeedsFilter);
                    }
                }
                _ => {}
            },
        }
        self.probe = Probe::Known(news);
    }
}

/// The delete logs of one round.
struct Logs {
    windows: Vec<DeleteWindow>,
    /// For each subject that is to get one, which.
    claims: Vec<Option<usize>>,
}

impl Logs {
    /// Any History object's log lists the deletes of all of them, so one serves for the others.
    fn of(subjects: &[&mut Subject], now: OrgTime, is_wanted: impl Fn(&Subject) -> bool) -> Self {
        let (mut windows, mut histories) = (Vec::<DeleteWindow>::new(), Vec::<usize>::new());
        let claim = |subject: &&mut Subject| {
            if !subject.is_log_due || !is_wanted(subject) {
                return None;
            }
            let (window, describe) = (subject.draft.log_window(now), &subject.draft.describe);
            if describe.associate_entity_type.as_deref() == Some("History")
                && describe.name.as_str() != "OpportunityHistory"
            {
                if let Some(&at) = histories
                    .iter()
                    .find(|&&at| windows[at].start == window.start)
                {
                    return Some(at);
                }
                histories.push(windows.len());
            }
            windows.push(window);
            Some(windows.len() - 1)
        };
        let claims = subjects.iter().map(claim).collect();
        Self { windows, claims }
    }

    async fn hand_out(
        self,
        client: &Client,
        subjects: &mut [&mut Subject],
        mut logs: Vec<salesforce::Result<DeleteLog>>,
    ) {
        let keepers = subjects.iter().zip(&self.claims);
        let keepers = keepers.filter(|(subject, _)| subject.draft.source.absent == Absent::Keep);
        for at in BTreeSet::from_iter(keepers.filter_map(|(_, claim)| *claim)) {
            if logs[at]
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::TooManyIds)
            {
                logs[at] = read_in_parts(client, &self.windows[at]).await;
            }
        }
        let answer = |(window, log)| Arc::new(LogAnswer { window, log });
        let answers: Vec<_> = self.windows.into_iter().zip(logs).map(answer).collect();
        for (subject, claim) in subjects.iter_mut().zip(self.claims) {
            if let Some(at) = claim {
                (subject.log, subject.is_log_due) = (Some(answers[at].clone()), false);
            }
        }
    }
}

/// For an object that keeps absent rows: only the log can tell its deletes from ageing.
async fn read_in_parts(client: &Client, window: &DeleteWindow) -> salesforce::Result<DeleteLog> {
    // The org wants whole minutes, and more than one.
    let minutes = (window.end - window.start).num_minutes() / READS_A_CALL as i64 + 2;
    let step = TimeDelta::minutes(minutes);
    let starts = std::iter::successors(Some(window.start), |start| Some(*start + step));
    let part = |start: OrgTime| DeleteWindow {
        start: start.min(window.end - TimeDelta::minutes(2)),
        end: (start + step).min(window.end),
        ..window.clone()
    };
    let parts: Vec<_> = starts
        .take_while(|start| *start < window.end)
        .map(part)
        .collect();
    let mut logs = client.deleted_each(&parts).await.into_iter();
    let mut whole = logs.next().expect("no window is empty")?;
    for log in logs {
        whole.deleted.extend(log?.deleted);
    }
    // Each part's mark stops at its own end.
    whole.latest_covered = None;
    Ok(whole)
}

fn covered(answer: &LogAnswer) -> Covered {
    let log = answer.log.as_ref();
    log.map_or(Covered::Unknown, |log| {
        Covered::of(&answer.window, log.latest_covered)
    })
}
