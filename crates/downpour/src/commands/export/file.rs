//! The file of `--output`, which appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use downpour_config::{Failure, Result};
use downpour_service::scratch;
use tempfile::NamedTempFile;

pub struct OutputFile {
    /// The path as the user typed it.
    name: String,
    target: Target,
}

enum Target {
    Renamed {
        draft: NamedTempFile,
        to: PathBuf,
    },
    /// A pipe or a device such as `/dev/null`, which a rename would replace.
    Direct(File),
}

impl OutputFile {
    /// Call this before any API call, so that a wrong path costs none.
    pub fn create(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let target = Target::open(path).map_err(|error| {
            let hint = "--output takes the name of a file, in a folder that you may write to";
            let cause = match error.kind() {
                io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
                kind => kind.to_string(),
            };
            Failure::usage(format!("cannot write {name}: {cause}"), hint)
        })?;
        Ok(Self { name, target })
    }

    pub fn contents(&mut self) -> &mut File {
        match &mut self.target {
            Target::Renamed { draft, .. } => draft.as_file_mut(),
            Target::Direct(file) => file,
        }
    }

    /// Puts the file in its place, and returns its name.
    pub fn finish(self) -> Result<String> {
        if let Target::Renamed { draft, to } = self.target {
            let synced = draft.as_file().sync_all();
            let renamed = synced.and_then(|()| Ok(draft.persist(to)?));
            renamed.map_err(|error| cannot_write(&self.name, &error))?;
        }
        Ok(self.name)
    }

    pub fn cannot_write(&self, error: &io::Error) -> Failure {
        cannot_write(&self.name, error)
    }
}

impl Target {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let to = match &existing {
            None if names_a_folder => return Err(io::ErrorKind::IsADirectory.into()),
            None => std::path::absolute(path)?,
            // Follows a link, so that the link stays.
            Some(existing) if existing.is_file() => path.canonicalize()?,
            Some(_) => return File::options().write(true).open(path).map(Self::Direct),
        };
        let draft = scratch::file_in(to.parent().unwrap_or(&to))?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self::Renamed { draft, to })
    }
}

fn cannot_write(name: &str, error: &io::Error) -> Failure {
    let hint = "check the free space and the permissions of its folder";
    Failure::failed(format!("cannot write {name}: {error}"), hint)
}
