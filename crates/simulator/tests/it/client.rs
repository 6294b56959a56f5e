//! A bare client, and the small org that most tests use.

use std::io::{self, Read};
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use downpour_simulator::{Builder, Field, Id, Object, Org};
use futures::TryStreamExt;
use http::HeaderMap;
use serde_json::{Value as Json, json};

pub const V: &str = "/services/data/v68.0";

pub fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

pub fn builder() -> Builder {
    Org::builder().start(time("2026-03-01T10:00:00Z"))
}

pub fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

pub fn days(count: u64) -> Duration {
    minutes(count * 24 * 60)
}

pub fn encoded(pairs: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

pub fn ids_in(records: &[Json]) -> Vec<Id> {
    records
        .iter()
        .map(|record| record["Id"].as_str().unwrap().parse().unwrap())
        .collect()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Json {
        self.text()
            .parse()
            .unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// `400 INVALID_FIELD`, or just the status if there is no error code.
    pub fn outcome(&self) -> String {
        let json = self.text().parse::<Json>().unwrap_or_default();
        let code = json[0]["errorCode"].as_str().or(json["error"].as_str());
        format!("{} {}", self.status, code.unwrap_or_default())
            .trim()
            .to_owned()
    }

    /// The rows of a CSV body, without the header.
    pub fn rows(&self) -> Vec<Vec<String>> {
        csv::Reader::from_reader(&*self.body)
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }
}

pub struct Client {
    pub org: Org,
    pub token: String,
}

impl Client {
    pub fn of(builder: Builder) -> Self {
        let org = builder.build().unwrap();
        Self {
            token: org.access_token(),
            org,
        }
    }

    pub fn crm(accounts: usize) -> Self {
        Self::of(builder().rows(accounts))
    }

    /// An org with one object, `Thing__c`, and pages of ten rows.
    pub fn things(rows: usize) -> Self {
        let fields = [
            Field::text("Name"),
            Field::int("Size__c"),
            Field::date("Day__c"),
            Field::boolean("Done__c"),
        ];
        let builder = builder().object(Object::new("Thing__c").fields(fields));
        let client =
            Self::of(builder.configure(|s| (s.rest_page_rows, s.bulk_page_rows) = (10, 10)));
        client.org.generate("Thing__c", rows);
        client
    }

    pub fn log_in_again(&mut self) {
        self.token = self.org.access_token();
    }

    /// A path with no leading slash is under the newest version.
    pub fn request(&self, method: &str, path: &str) -> http::request::Builder {
        let uri = if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{V}/{path}")
        };
        http::Request::builder()
            .method(method)
            .uri(uri)
            .header("Authorization", format!("Bearer {}", self.token))
    }

    pub async fn try_send(
        &self,
        request: http::request::Builder,
        body: String,
    ) -> io::Result<Answer> {
        let (head, body) = self
            .org
            .handle(request.body(Bytes::from(body)).unwrap())
            .await?
            .into_parts();
        let mut body = body.try_collect::<Vec<_>>().await?.concat();
        if head.headers.contains_key("content-encoding") {
            let compressed = std::mem::take(&mut body);
            flate2::read::GzDecoder::new(&*compressed).read_to_end(&mut body)?;
        }
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    pub async fn try_get(&self, path: &str) -> io::Result<Answer> {
        self.try_send(self.request("GET", path), String::new())
            .await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.try_get(path).await.unwrap()
    }

    pub async fn get_with(&self, path: &str, header: &str, value: &str) -> Answer {
        self.try_send(
            self.request("GET", path).header(header, value),
            String::new(),
        )
        .await
        .unwrap()
    }

    pub async fn send(&self, method: &str, path: &str, body: Json) -> Answer {
        let request = self
            .request(method, path)
            .header("Content-Type", "application/json");
        self.try_send(request, body.to_string()).await.unwrap()
    }

    pub async fn login_at(&self, host: &str, form: &[(&str, &str)]) -> Answer {
        let request = http::Request::post(format!("{host}/services/oauth2/token"));
        let request = request.header("Content-Type", "application/x-www-form-urlencoded");
        self.try_send(request, encoded(form)).await.unwrap()
    }

    pub async fn query(&self, soql: &str) -> Answer {
        self.get(&format!("query?{}", encoded(&[("q", soql)])))
            .await
    }

    pub async fn query_all(&self, soql: &str) -> Answer {
        self.get(&format!("queryAll?{}", encoded(&[("q", soql)])))
            .await
    }

    /// The records of a first page and of all that follow it.
    pub async fn follow(&self, mut answer: Answer) -> Vec<Json> {
        let mut records = Vec::new();
        loop {
            assert_eq!(answer.status, 200, "{}", answer.text());
            let page = answer.json();
            records.extend(page["records"].as_array().unwrap().clone());
            match page["nextRecordsUrl"].as_str() {
                Some(next) => answer = self.get(next).await,
                None => return records,
            }
        }
    }

    pub async fn rows(&self, soql: &str) -> Vec<Json> {
        self.follow(self.query(soql).await).await
    }

    pub async fn all_rows(&self, soql: &str) -> Vec<Json> {
        self.follow(self.query_all(soql).await).await
    }

    pub async fn outcome(&self, soql: &str) -> String {
        self.query(soql).await.outcome()
    }

    pub async fn total(&self, soql: &str) -> Json {
        self.query(soql).await.json()["totalSize"].clone()
    }

    /// A composite call of these GETs, which are under the newest version.
    pub async fn get_together(&self, paths: &[String]) -> Answer {
        let part = |(n, path)| json!({"method": "GET", "url": format!("{V}/{path}"), "referenceId": format!("r{n}")});
        let parts: Json = paths.iter().enumerate().map(part).collect();
        self.send("POST", "composite", json!({"compositeRequest": parts}))
            .await
    }

    pub async fn create_job(&self, soql: &str) -> Answer {
        self.send(
            "POST",
            "jobs/query",
            json!({"operation": "queryAll", "query": soql}),
        )
        .await
    }

    /// The path of a new job.
    pub async fn start_job(&self, soql: &str) -> String {
        let created = self.create_job(soql).await;
        assert_eq!(created.status, 200, "{}", created.text());
        format!("jobs/query/{}", created.json()["id"].as_str().unwrap())
    }

    pub async fn run_job(&self, soql: &str) -> String {
        let job = self.start_job(soql).await;
        self.org.advance(Duration::from_secs(1));
        job
    }

    pub async fn download(&self, job: &str) -> Vec<Vec<String>> {
        let (mut rows, mut locator) = (Vec::new(), String::new());
        while locator != "null" {
            let page = self.get(&format!("{job}/results?locator={locator}")).await;
            rows.extend(page.rows());
            locator = page.header("sforce-locator").to_owned();
        }
        rows
    }

    /// getDeleted or getUpdated.
    pub async fn changes(&self, resource: &str, start: &str, end: &str) -> Answer {
        self.get(&format!(
            "sobjects/{resource}/?{}",
            encoded(&[("start", start), ("end", end)])
        ))
        .await
    }
}
