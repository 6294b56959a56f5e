//! Replaces a small file in one durable step.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A temporary file beside its target. Making it early shows that the target can be written.
pub struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// Only this user may read the new file.
    pub fn private(path: &Path) -> io::Result<Self> {
        // A link stays a link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let draft =
            NamedTempFile::with_prefix_in(".downpour-", target.parent().unwrap_or(&target))?;
        Ok(Self { draft, target })
    }

    /// The new file has the permissions of the old.
    pub fn alike(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path)?;
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let this = Self::private(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Another owner would lock out the service; another group might let others in.
            let file = this.draft.as_file();
            fchown(file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file, None, Some(old.gid())))?;
        }
        this.draft.as_file().set_permissions(old.permissions())?;
        Ok(this)
    }

    pub fn finish(mut self, text: &str) -> io::Result<()> {
        self.draft.write_all(text.as_bytes())?;
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.target)?;
        #[cfg(unix)]
        fs::File::open(self.target.parent().unwrap_or(&self.target))?.sync_all()?;
        Ok(())
    }
}
