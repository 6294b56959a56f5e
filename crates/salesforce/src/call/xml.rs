//! Calls that are answered in XML.

use serde::de::DeserializeOwned;

use super::Call;
use crate::transport::Request;
use crate::wire::retry::{AttemptError, Cause};
use crate::{Client, Error, ErrorKind, Result};

impl Client {
    pub(crate) async fn fetch_xml<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let mut call = Call::begin(self, request.purpose).await;
        loop {
            match attempt(&mut call, request).await {
                Ok(answer) => return Ok(answer),
                Err(failed) => call.recover(failed).await?,
            }
        }
    }

    /// For a request that must not take effect twice. It is repeated only with a new session;
    /// passing faults, after which it may or may not have run, are left to the caller.
    pub(crate) async fn fetch_xml_once<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<T, AttemptError> {
        let mut call = Call::begin(self, request.purpose).await;
        loop {
            match attempt(&mut call, request).await {
                outcome @ (Ok(_) | Err(AttemptError::Passing(_))) => return outcome,
                Err(failed) => call.recover(failed).await.map_err(AttemptError::Final)?,
            }
        }
    }
}

async fn attempt<T: DeserializeOwned>(
    call: &mut Call<'_>,
    request: &Request,
) -> Result<T, AttemptError> {
    let (_, body) = call.send_and_read(request).await?;
    let answer = quick_xml::de::from_reader(&body[..]).map_err(|why| {
        let message = format!("the org's answer is not the XML that was expected: {why}");
        AttemptError::passing(Cause::Broken, Error::new(ErrorKind::Unavailable, message))
    })?;
    call.token_worked();
    Ok(answer)
}
