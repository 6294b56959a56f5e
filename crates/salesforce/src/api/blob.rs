//! The content of a base64 field, such as a file's body.

use bytes::Bytes;

use crate::call::Call;
use crate::transport::{Purpose, Request};
use crate::wire::retry::AttemptError;
use crate::{Client, Error, ErrorKind, FieldName, ObjectName, RecordId, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    Bytes(Bytes),
    /// The row is gone, or has no content in this field.
    Missing,
    TooLarge {
        /// The whole size, where the org announced it.
        bytes: Option<u64>,
    },
}

impl Client {
    /// One API call. It keeps at most `most_bytes`, and stops reading once there are more.
    pub async fn body(
        &self,
        object: &ObjectName,
        id: RecordId,
        field: &FieldName,
        most_bytes: u64,
    ) -> Result<Body> {
        let root = self.api_version().root();
        let path = format!("{root}/sobjects/{object}/{id}/{field}");
        let request = Request::get(Purpose::Blob, path);
        let most = usize::try_from(most_bytes).unwrap_or(usize::MAX);
        let mut call = Call::begin(self, request.purpose).await;
        loop {
            let failed = match call.send(&request).await {
                Ok(answer) => {
                    call.token_worked();
                    match read(answer.body, most).await {
                        Ok(body) => return Ok(body),
                        Err(error) => error.into(),
                    }
                }
                Err(AttemptError::Final(error)) if error.kind() == ErrorKind::NotFound => {
                    call.token_worked();
                    return Ok(Body::Missing);
                }
                Err(failed) => failed,
            };
            call.recover(failed).await?;
        }
    }
}

async fn read(mut body: crate::wire::body::Body, most: usize) -> Result<Body> {
    let announced = body.length.unwrap_or(0);
    if announced > most as u64 {
        return Ok(Body::TooLarge { bytes: body.length });
    }
    let mut content = Vec::new();
    while let Some(piece) = body.next_piece().await? {
        let needed = content.len() + piece.len();
        if needed > most {
            return Ok(Body::TooLarge { bytes: None });
        }
        if needed > content.capacity() {
            // Left to itself, a vector would double past the bound.
            let ample = body.length.map_or(content.capacity() * 2, |n| n as usize);
            content.reserve_exact(ample.clamp(needed, most) - content.len());
        }
        content.extend_from_slice(&piece);
    }
    if (content.len() as u64) < announced {
        let message = format!("a file ended after {} of {announced} bytes", content.len());
        return Err(Error::new(ErrorKind::Interrupted, message));
    }
    content.shrink_to_fit();
    Ok(Body::Bytes(content.into()))
}
