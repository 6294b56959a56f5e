//! Deletes Azure's files with a request each. object_store sends only batches, which OneLake refuses.

use std::time::Duration;

use http::StatusCode;
use http::header::CONTENT_LENGTH;
use object_store::azure::{AzureAuthorizer, AzureConfigKey, AzureCredentialProvider};
use object_store::client::{HttpClient, HttpConnector, HttpErrorKind, HttpRequestBody};
use object_store::path::Path;
use object_store::{ClientOptions, Error, Result};
use url::Url;

use crate::diagnose::generic;
use crate::options::Options;
use crate::patience::Connector;

/// As for object_store's own requests.
const RETRIES: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub struct AzureDelete {
    client: HttpClient,
    credentials: AzureCredentialProvider,
    account: String,
    endpoint: Url,
    container: String,
}

impl AzureDelete {
    /// For options that object_store has accepted.
    pub fn new(
        container: &str,
        options: &Options,
        credentials: AzureCredentialProvider,
    ) -> Result<Self> {
        let mut settings = ClientOptions::new();
        for (name, value) in &options.0 {
            if let AzureConfigKey::Client(key) = name.parse()? {
                settings = settings.with_config(key, value);
            }
        }
        let account = options.0.get("account_name").cloned().unwrap_or_default();
        let usual = format!("https://{account}.blob.core.windows.net");
        Ok(Self {
            client: Connector.connect(&settings)?,
            endpoint: Url::parse(options.0.get("endpoint").unwrap_or(&usual)).map_err(generic)?,
            container: container.into(),
            credentials,
            account,
        })
    }

    pub async fn delete(&self, path: &Path) -> Result<()> {
        let mut url = self.endpoint.clone();
        url.path_segments_mut()
            .map_err(|()| generic("the endpoint has no path"))?
            .push(&self.container)
            .extend(path.parts());
        let mut retries = 0;
        loop {
            match self.attempt(&url, path).await? {
                Ok(()) => return Ok(()),
                Err(passing) if retries == RETRIES => return Err(passing),
                Err(_) => tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << retries))).await,
            }
            retries += 1;
        }
    }

    /// The inner error is one that may pass.
    async fn attempt(&self, url: &Url, path: &Path) -> Result<Result<()>> {
        let request = http::Request::delete(url.as_str()).header(CONTENT_LENGTH, 0);
        let mut request = request.body(HttpRequestBody::empty()).map_err(generic)?;
        let credential = self.credentials.get_credential().await?;
        AzureAuthorizer::new(&credential, &self.account).authorize(&mut request);
        let response = match self.client.execute(request).await {
            Ok(response) if response.status().is_success() => return Ok(Ok(())),
            Ok(response) => response,
            Err(error) if error.kind() == HttpErrorKind::Unknown => return Err(generic(error)),
            Err(error) => return Ok(Err(generic(error))),
        };
        let status = response.status();
        let body = response.into_body().bytes().await.unwrap_or_default();
        // Spelt as object_store spells it, for the diagnosis.
        let answer = format!("status code: {status}: {}", String::from_utf8_lossy(&body));
        match status {
            StatusCode::NOT_FOUND => Err(Error::NotFound {
                path: path.to_string(),
                source: answer.into(),
            }),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Ok(Err(generic(answer))),
            _ if status.is_server_error() => Ok(Err(generic(answer))),
            _ => Err(generic(answer)),
        }
    }
}
