//! The private file that holds the newest tokens of each refresh grant.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::oauth::Grant;
use crate::secret::tidy;
use crate::{Error, ErrorKind, Result};

const LOCK_POLL: Duration = Duration::from_millis(25);
/// Longer than another process can spend on an exchange and its retries.
const LOCK_PATIENCE: Duration = Duration::from_secs(600);
/// Ample for one grant's tokens.
const ROOM_FOR_A_GRANT: usize = 32 * 1024;

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    grants: BTreeMap<String, Grant>,
}

pub(super) struct TokenFile(PathBuf);

/// The file while no other process may change it.
pub(super) struct Locked<'a> {
    file: &'a TokenFile,
    contents: Contents,
    lock: File,
}

/// A temporary file beside the token file, removed unless it takes that file's place.
pub(super) struct TempFile {
    file: File,
    path: PathBuf,
}

impl TokenFile {
    pub fn at(path: Option<&Path>) -> Result<Self> {
        let usual = || {
            let state = dirs::state_dir().or_else(dirs::data_local_dir)?;
            Some(state.join("downpour").join("tokens.json"))
        };
        let path = path.map(Path::to_owned).or_else(usual).ok_or_else(|| {
            Error::config(
                "this user has no home folder in which to keep refresh tokens",
                "set `token_file`",
            )
        })?;
        // Processes that reach the file through a link must meet at the same lock.
        let resolved = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path));
        Ok(Self(resolved.unwrap_or(path)))
    }

    /// Needs no lock, as the file is only ever replaced whole.
    pub fn peek(&self, key: &str) -> Option<Grant> {
        self.read().ok()?.grants.remove(key)
    }

    pub async fn lock(&self) -> Result<Locked<'_>> {
        // Leaves no lock file beside something that is not ours.
        self.read()?;
        let lock = self.open_lock().map_err(|why| self.unusable(why))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        // Polled, because a thread blocked on the lock could not be cancelled.
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(why)) => return Err(self.unusable(why)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    sleep(LOCK_POLL).await
                }
                Err(TryLockError::WouldBlock) => {
                    let message = format!("another process keeps {} locked", self.0.display());
                    return Err(Error::new(ErrorKind::Unavailable, message)
                        .with_hint("let the other downpour finish or stop it, then run again"));
                }
            }
        }
        Ok(Locked {
            file: self,
            contents: self.read()?,
            lock,
        })
    }

    fn open_lock(&self) -> io::Result<File> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(self.folder())?;
        private()
            .create(true)
            .open(self.0.with_added_extension("lock"))
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    fn read(&self) -> Result<Contents> {
        let text = match fs::read_to_string(&self.0) {
            Ok(text) => text,
            Err(why) if why.kind() == io::ErrorKind::NotFound => String::new(),
            Err(why) => return Err(self.unusable(why)),
        };
        match tidy(&text) {
            "" => Ok(Contents::default()),
            json => serde_json::from_str(json).map_err(|_| {
                Error::config(
                    format!("{} is damaged, or is not a token file", self.0.display()),
                    "point `token_file` elsewhere; if this file held a rotated token, authorise \
                     the app again",
                )
            }),
        }
    }

    fn temp(&self) -> io::Result<TempFile> {
        let path = self.0.with_added_extension("tmp");
        // One may be left from a process that was killed.
        let _ = fs::remove_file(&path);
        let file = private().create_new(true).open(&path)?;
        Ok(TempFile { file, path })
    }

    fn unusable(&self, why: io::Error) -> Error {
        Error::config(
            format!("cannot use the token file {}: {why}", self.0.display()),
            "set `token_file` to a file in a folder that downpour may write to, and that lasts \
             from run to run",
        )
    }
}

impl Locked<'_> {
    pub fn get(&self, key: &str) -> Grant {
        self.contents.grants.get(key).cloned().unwrap_or_default()
    }

    /// Rehearses [`store`](Self::store) and sets disk space aside, before a token is spent.
    pub fn make_room(&self) -> Result<TempFile> {
        let rehearse = || {
            let size = self.replace_with(self.file.temp()?)?;
            let mut temp = self.file.temp()?;
            temp.file.write_all(&vec![b' '; size + ROOM_FOR_A_GRANT])?;
            temp.file.sync_all()?;
            Ok(temp)
        };
        rehearse().map_err(|why| self.file.unusable(why))
    }

    pub fn store(&mut self, room: TempFile, key: String, grant: Grant) -> Result<()> {
        self.contents.grants.insert(key, grant);
        self.replace_with(room).map(drop).map_err(|why| {
            self.file.unusable(why).with_hint(
                "mend the disk; if the app rotates refresh tokens, authorise it again, since the \
                 new token could not be saved",
            )
        })
    }

    /// Gives the size of the new file, which is durable on return.
    fn replace_with(&self, mut temp: TempFile) -> io::Result<usize> {
        let json = serde_json::to_vec_pretty(&self.contents)?;
        temp.file.rewind()?;
        temp.file.write_all(&json)?;
        temp.file.set_len(json.len() as u64)?;
        temp.file.sync_all()?;
        fs::rename(&temp.path, &self.file.0)?;
        #[cfg(unix)]
        File::open(self.file.folder())?.sync_all()?;
        Ok(json.len())
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is just starting shares the descriptor.
        let _ = self.lock.unlock();
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
