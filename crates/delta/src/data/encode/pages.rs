//! Finished pages: compressed, each with its header, and waiting for their row group to end.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

/// More than a page's header takes.
const HEADER_BYTES: usize = 48;

/// Buffers that all the columns of a file share, so that they stay in the processor's cache.
pub struct PageBuffers {
    /// The content of the page being made.
    pub(super) page: Vec<u8>,
    pub(super) positions: Vec<u32>,
    compressed: Vec<u8>,
    snappy: snap::raw::Encoder,
}

impl Default for PageBuffers {
    fn default() -> Self {
        Self {
            page: Vec::new(),
            positions: Vec::new(),
            compressed: Vec::new(),
            snappy: snap::raw::Encoder::new(),
        }
    }
}

pub struct FinishedPage {
    pub bytes: Vec<u8>,
    /// What it would take without compression.
    pub plain_size: usize,
    /// Rows, or the entries of a dictionary.
    pub count: usize,
    pub encoding: Encoding,
}

impl PageBuffers {
    pub(super) fn seal_rows(&mut self, count: usize, encoding: Encoding) -> Result<FinishedPage> {
        let page = Page::DataPage {
            buf: self.compress()?,
            num_values: count as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.seal(page)
    }

    pub(super) fn seal_dictionary(&mut self, count: usize) -> Result<FinishedPage> {
        let page = Page::DictionaryPage {
            buf: self.compress()?,
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        self.seal(page)
    }

    fn compress(&mut self) -> Result<Bytes> {
        let most = snap::raw::max_compress_len(self.page.len());
        self.compressed.resize(most.max(self.compressed.len()), 0);
        let length = self.snappy.compress(&self.page, &mut self.compressed)?;
        Ok(Bytes::copy_from_slice(&self.compressed[..length]))
    }

    fn seal(&self, page: Page) -> Result<FinishedPage> {
        let (count, encoding) = (page.num_values() as usize, page.encoding());
        let mut sink = TrackedWrite::new(Vec::with_capacity(HEADER_BYTES + page.buffer().len()));
        let page = CompressedPage::new(page, self.page.len());
        let plain_size = SerializedPageWriter::new(&mut sink)
            .write_page(page)?
            .uncompressed_size;
        Ok(FinishedPage {
            bytes: sink.into_inner()?,
            plain_size,
            count,
            encoding,
        })
    }
}
