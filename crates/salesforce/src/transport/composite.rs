//! Many reads for one API call.

use futures::future::join_all;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call::{Call, parse};
use super::refusal::classify;
use super::retry::Setback;
use super::{Purpose, Request};
use crate::{Client, Error, ErrorKind, Result};

/// The REST guide's limits for one composite call.
pub(crate) const MOST_SUBREQUESTS: usize = 25;
pub const MOST_QUERIES: usize = 5;
/// The org takes about 16,000 bytes of URI and headers, and a token alone can take 2,000.
const LONGEST_PATH: usize = 12_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    #[serde(borrow)]
    composite_response: Vec<Part<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    reference_id: String,
    http_status_code: u16,
    /// Raw, so that numbers keep their spelling.
    #[serde(borrow)]
    body: Option<&'a RawValue>,
}

impl Client {
    /// Sends GETs of one purpose, `per_call` at a time, and gives the outcomes in the same order.
    pub(crate) async fn fetch_each<T: DeserializeOwned>(
        &self,
        reads: &[Request],
        per_call: usize,
    ) -> Vec<Result<T>> {
        let mut calls = Vec::new();
        for group in reads.chunks(per_call) {
            calls.push(self.fetch_group(group));
        }
        join_all(calls).await.into_iter().flatten().collect()
    }

    async fn fetch_group<T: DeserializeOwned>(&self, reads: &[Request]) -> Vec<Result<T>> {
        if let [read] = reads
            && read.link.len() <= LONGEST_PATH
        {
            match self.fetch(read).await {
                Err(error) if error.kind() == ErrorKind::TooLong => {}
                outcome => return vec![outcome],
            }
        }

        let purpose = reads[0].purpose;
        let mut outcomes: Vec<Option<Result<T>>> = reads.iter().map(|_| None).collect();
        let mut call = Call::begin(self, purpose).await;
        loop {
            let request = self.composite(purpose, reads, &outcomes);
            let answer = call.send_and_read(&request).await;
            let Err(setback) = answer.and_then(|(_, body)| unpack(&call, &body, &mut outcomes))
            else {
                return outcomes.into_iter().flatten().collect();
            };
            if let Err(error) = call.recover(setback).await {
                let or_failed = |outcome: Option<_>| outcome.unwrap_or_else(|| Err(error.clone()));
                return outcomes.into_iter().map(or_failed).collect();
            }
        }
    }

    /// Asks for the reads that have no outcome yet.
    fn composite<T>(&self, purpose: Purpose, reads: &[Request], outcomes: &[Option<T>]) -> Request {
        let parts: Vec<_> = (0..reads.len())
            .filter(|&index| outcomes[index].is_none())
            .map(|index| subrequest(&reads[index], index))
            .collect();
        let body = json!({"allOrNone": false, "compositeRequest": parts});
        let path = format!("{}/composite", self.api_version().root());
        Request::json(purpose, Method::POST, path, &body)
    }
}

fn subrequest(read: &Request, index: usize) -> Value {
    let mut part = json!({"method": "GET", "url": read.link, "referenceId": reference(index)});
    for (name, value) in &read.headers {
        part["httpHeaders"][*name] = value.as_str().into();
    }
    part
}

fn reference(index: usize) -> String {
    format!("r{index}")
}

/// Fills in each outcome that is final. A setback means that others are still open.
fn unpack<T: DeserializeOwned>(
    call: &Call<'_>,
    body: &[u8],
    outcomes: &mut [Option<Result<T>>],
) -> Result<(), Setback> {
    let parts = parse::<Envelope>(body)?.composite_response;
    let mut open = None;
    for (index, outcome) in outcomes.iter_mut().enumerate() {
        if outcome.is_some() {
            continue;
        }
        match read_part(&parts, &reference(index)) {
            Ok(value) => {
                call.token_worked();
                *outcome = Some(Ok(value));
            }
            Err(Setback::Final(error)) => *outcome = Some(Err(call.settle(error))),
            Err(expired @ Setback::Expired(_)) => open = Some(expired),
            Err(passing) => open = open.or(Some(passing)),
        }
    }
    open.map_or(Ok(()), Err)
}

fn read_part<T: DeserializeOwned>(parts: &[Part], reference: &str) -> Result<T, Setback> {
    let part = parts.iter().find(|part| part.reference_id == reference);
    let part = part.ok_or_else(|| Error::protocol("the org left a subrequest unanswered"))?;
    let body = part.body.map_or("null", RawValue::get).as_bytes();
    match StatusCode::from_u16(part.http_status_code) {
        Ok(status) if status.is_success() => parse(body),
        Ok(status) => Err(classify(status, body)),
        Err(_) => Err(Error::protocol("a subresponse has no valid status").into()),
    }
}
