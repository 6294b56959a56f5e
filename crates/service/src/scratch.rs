//! Temporary files and folders. They hold the org's data, so none outlives the command.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use tempfile::{Builder, NamedTempFile, TempDir};

/// The paths for [`remove_all`]. Dropping removes them too, but an abrupt exit drops nothing.
static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that only this user can read.
pub fn folder() -> io::Result<TempDir> {
    let folder = builder("downpour-", 0o700).tempdir()?;
    remember(folder.path());
    Ok(folder)
}

/// A file that only this user can read.
pub fn private_file() -> io::Result<NamedTempFile> {
    let file = builder("downpour-", 0o600).tempfile()?;
    remember(file.path());
    Ok(file)
}

/// A file to be renamed within `folder`, with the permissions of any new file.
pub fn file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let file = builder(".downpour-", 0o666).tempfile_in(folder)?;
    remember(file.path());
    Ok(file)
}

/// Removes every temporary file and folder, just before the process exits.
pub fn remove_all() {
    for path in MADE.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
}

fn remember(path: &Path) {
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    // A service runs for months, so the list must not keep growing.
    made.retain(|earlier| earlier.exists());
    made.push(path.to_owned());
}

fn builder(prefix: &'static str, _unix_mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(prefix);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(_unix_mode));
    builder
}
