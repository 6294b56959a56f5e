//! Whether the org answers at all.

use std::time::Duration;

use bytes::Bytes;

use crate::wire::refusal::{classify, is_passing};
use crate::wire::retry::AttemptError;
use crate::{Client, Result};

const PATIENCE: Duration = Duration::from_secs(10);

impl Client {
    /// Asks once for the list of versions, which takes no token and costs no API call. It waits for
    /// no request permit, since calls that are being retried hold them all in an outage.
    pub async fn ping(&self) -> Result<()> {
        let wire = &self.transport.wire;
        let request = http::Request::get(format!("{}/services/data/", self.instance_url()));
        let failed = match wire.send(request, Bytes::new(), PATIENCE).await {
            Ok(answer) if is_passing(answer.status) => classify(answer.status, &[]),
            Ok(_) => return Ok(()),
            Err(failed) => failed,
        };
        let error = match failed {
            AttemptError::Passing(fault) => fault.error,
            AttemptError::Final(error) | AttemptError::Expired(error) => error,
        };
        let hint = "check the network, any proxy and status.salesforce.com";
        Err(error.with_hint(hint).redacted(&wire.redactor))
    }
}
