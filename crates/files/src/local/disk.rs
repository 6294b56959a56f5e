//! File system calls that leave either the old file or the whole new one, even after a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use object_store::PutPayload;

/// Another process may prune a folder between our making it and our writing in it.
const CREATE_ATTEMPTS: usize = 5;

/// A file under a hidden name, which is removed unless it is published.
#[derive(Debug)]
pub struct TempFile {
    file: File,
    path: PathBuf,
    target: PathBuf,
}

impl TempFile {
    pub fn begin(target: &Path) -> io::Result<Self> {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let unique = uuid::Uuid::new_v4().as_fields().0;
        let path = target.with_file_name(format!(".{name}.{unique:08x}.tmp"));
        let mut file = File::create_new(&path);
        for _ in 0..CREATE_ATTEMPTS {
            if !matches!(&file, Err(error) if error.kind() == ErrorKind::NotFound) {
                break;
            }
            file = create_folder(parent(target)).and_then(|()| File::create_new(&path));
        }
        Ok(Self {
            file: file?,
            path,
            target: target.into(),
        })
    }

    pub fn append(&mut self, content: &PutPayload) -> io::Result<()> {
        content
            .iter()
            .try_for_each(|part| self.file.write_all(part))
    }

    /// Flushes the content, then gives it its name, then flushes the name.
    pub fn publish(self, overwrite: bool) -> io::Result<fs::Metadata> {
        self.file.sync_all()?;
        let metadata = self.file.metadata()?;
        if overwrite {
            fs::rename(&self.path, &self.target)?;
        } else {
            // Unlike a rename, a link fails if the name is taken.
            fs::hard_link(&self.path, &self.target)?;
        }
        let folder = parent(&self.target).to_owned();
        drop(self);
        sync_folder(&folder)?;
        Ok(metadata)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        // After a rename there is nothing to remove, and upkeep takes what a failure leaves.
        let _ = fs::remove_file(&self.path);
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    fs::create_dir_all(folder)?;
    missing
        .into_iter()
        .try_for_each(|it| sync_folder(parent(it)))
}

/// Only Unix lets a folder be opened and flushed.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// Removes a file, then the folders below `kept` that this leaves empty, as object stores have none.
pub fn remove(path: &Path, kept: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    let folders = path.ancestors().skip(1);
    for folder in folders.take_while(|it| it.starts_with(kept) && *it != kept) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The entries of a folder whose names `wanted` accepts. A missing folder has none.
pub fn entries(
    folder: &Path,
    wanted: impl Fn(&str) -> bool,
) -> io::Result<Vec<(String, fs::Metadata)>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry?;
        let name = entry.file_name().into_string();
        if let Some(name) = name.ok().filter(|name| wanted(name)) {
            match fs::metadata(entry.path()) {
                Err(error) if is_absent(&error) => {}
                metadata => entries.push((name, metadata?)),
            }
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}
