//! The cloud's store, with every failure diagnosed and its reads kept narrow.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    coalesce_ranges,
};

use crate::Cloud;
use crate::azure_delete::AzureDelete;
use crate::diagnose::Diagnosis;
use crate::upload::Upload;

/// Ranges this close are read in one request. With object_store's own 1 MB, one row of a wide
/// table costs its whole row group.
const BRIDGED_GAP: u64 = 64 << 10;
const DELETES_IN_FLIGHT: usize = 16;

/// Gets credentials, unless those in hand are still good.
pub type Login = Arc<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>;

#[derive(Clone)]
pub struct Store {
    inner: Arc<dyn ObjectStore>,
    login: Login,
    diagnosis: Arc<Diagnosis>,
    azure_delete: Option<Arc<AzureDelete>>,
}

impl Store {
    pub fn new(inner: Arc<dyn ObjectStore>, login: Login, diagnosis: Arc<Diagnosis>) -> Self {
        Self {
            inner,
            login,
            diagnosis,
            azure_delete: None,
        }
    }

    pub fn deleting_by(self, azure_delete: AzureDelete) -> Self {
        Self {
            azure_delete: Some(Arc::new(azure_delete)),
            ..self
        }
    }

    /// Comes before each request, as its failure could not be told from the request's own.
    async fn log_in(&self) -> Result<()> {
        let outcome = (self.login)().await;
        outcome.map_err(|error| self.diagnosis.of_login(error))
    }

    async fn run<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.log_in().await?;
        self.diagnosis.judge(request.await)
    }

    fn run_all<T: Send + 'static>(
        &self,
        requests: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        let store = self.clone();
        let logged_in = async move {
            store.log_in().await?;
            Ok(requests.map(move |outcome| store.diagnosis.judge(outcome)))
        };
        logged_in.try_flatten_stream().boxed()
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnosis.address.fmt(f)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(
        &self,
        path: &Path,
        content: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.run(self.inner.put_opts(path, content, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let upload = self
            .run(self.inner.put_multipart_opts(path, options))
            .await?;
        Ok(Box::new(Upload::new(upload, self.diagnosis.clone())))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let mut file = self.run(self.inner.get_opts(path, options)).await?;
        if let GetResultPayload::Stream(body) = file.payload {
            file.payload = GetResultPayload::Stream(self.run_all(body));
        }
        Ok(file)
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        coalesce_ranges(ranges, |range| self.get_range(path, range), BRIDGED_GAP).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let Some(azure) = self.azure_delete.clone() else {
            return self.run_all(self.inner.delete_stream(paths));
        };
        let delete = move |path: Result<Path>| {
            let azure = azure.clone();
            async move {
                let path = path?;
                azure.delete(&path).await.map(|()| path)
            }
        };
        self.run_all(paths.map(delete).buffered(DELETES_IN_FLIGHT).boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.run_all(self.inner.list(prefix))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        if self.diagnosis.address.cloud != Cloud::Azure {
            return self.run_all(self.inner.list_with_offset(prefix, offset));
        }
        // Not every server of Azure's API honours `startFrom`, and commits depend on this listing.
        let offset = offset.clone();
        let is_after = move |file: &ObjectMeta| ready(file.location > offset);
        self.list(prefix).try_filter(is_after).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.run(self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.run(self.inner.copy_opts(from, to, options)).await
    }
}
