//! The Bulk jobs that a fixture has saved. The rebuilt org makes them again, but under other Ids.

use std::io;

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use bytes::Bytes;
use downpour_salesforce::{Http, RawBody};
use downpour_simulator::{Endpoint, Org};
use serde_json::{Value as Json, json};

/// A wire to the org, on which the saved Ids of jobs still hold.
pub struct SavedJobs {
    org: Org,
    /// Each job's saved Id, and its Id in this org.
    ids: Vec<(String, String)>,
}

impl SavedJobs {
    pub async fn make(org: &Org, jobs: &Json) -> Self {
        let mut ids = Vec::new();
        for job in jobs.as_array().unwrap() {
            let body = json!({"operation": "queryAll", "query": job["query"]});
            let url = format!("http://127.0.0.1:1{}", job["path"].as_str().unwrap());
            let request = http::Request::post(url)
                .header("authorization", format!("Bearer {}", org.access_token()))
                .header("content-type", "application/json")
                .body(Bytes::from(body.to_string()));
            let response = org.handle(request.unwrap()).await.unwrap();
            assert!(response.status().is_success(), "{}", response.status());
            let made = org.jobs().pop().unwrap().id;
            ids.push((job["id"].as_str().unwrap().into(), made.to_string()));
        }
        let org = org.clone();
        Self { org, ids }
    }

    /// How many of an object's rows the saved jobs have served.
    pub fn rows_served(&self, object: &str) -> usize {
        let requests = self.org.requests().into_iter();
        requests
            .filter(|request| request.endpoint == Endpoint::BulkResults && request.is_for(object))
            .filter(|request| self.ids.iter().any(|(_, id)| request.path.contains(id)))
            .map(|request| request.rows)
            .sum()
    }

    fn rename(&self, text: &str) -> String {
        let ids = self.ids.iter();
        ids.fold(text.into(), |text, (saved, id)| text.replace(saved, id))
    }
}

#[async_trait]
impl Http for SavedJobs {
    async fn send(&self, mut request: http::Request<Bytes>) -> io::Result<http::Response<RawBody>> {
        let mut url = self.rename(&request.uri().to_string());
        // The simulator's locators hold the job's Id too.
        if let Some((_, rest)) = url.split_once("locator=") {
            let locator = rest.split('&').next().unwrap();
            let plain = String::from_utf8(BASE64.decode(locator).unwrap()).unwrap();
            url = url.replace(locator, &BASE64.encode(self.rename(&plain)));
        }
        *request.uri_mut() = url.parse().unwrap();
        self.org.handle(request).await
    }
}
