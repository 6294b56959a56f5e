//! Bulk jobs with a bounded wait, and the trial of an empty one.

use std::time::Duration;

use downpour_salesforce::{Client, Job, Op, Query};

use super::subject::{ID, Subject, compare};
use super::trial::{Evidence, Trial};
use crate::terminal::text::counted;

/// How long to wait for a job: about 20 polls.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// Recorded jobs took up to 17 seconds, and the poll that sees the end comes up to a third later.
const USUAL_SECONDS: i64 = 30;

/// `None` for a job that outlasts [`LONGEST_WAIT`], and is aborted.
pub async fn complete(client: &Client, query: &Query) -> Trial<Option<Job>> {
    let job = client.create_job(query).await?.reference;
    match tokio::time::timeout(LONGEST_WAIT, client.wait_for_job(&job)).await {
        Ok(job) => Ok(Some(job?)),
        Err(_) => {
            // The org refuses to abort a job that has just ended, which is as good.
            let _ = client.abort_job(&job).await;
            Ok(None)
        }
    }
}

pub async fn empty_job_is_quick(subject: &Subject) -> Trial {
    let id = subject.sample.rows[0].id_literal()?;
    let no_row = vec![compare(ID, Op::Lt, id.clone()), compare(ID, Op::Gt, id)];
    let client = subject.client.metered();
    let job = complete(&client, &subject.query(no_row)).await?;
    let polls = client
        .calls()
        .saturating_sub(if job.is_some() { 1 } else { 2 });
    let (verb, seconds) = match &job {
        Some(job) => {
            let now = subject.client.describe_global().await?.server_time;
            ("took", (now - job.created).num_seconds().max(0))
        }
        None => ("had not ended after", LONGEST_WAIT.as_secs() as i64),
    };
    Evidence::of(format!(
        "it {verb} {seconds}s and {}",
        counted(polls, "poll")
    ))
    .with("seconds", seconds)
    .with("polls", polls)
    .judge(seconds <= USUAL_SECONDS)
}
