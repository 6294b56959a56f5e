//! From the folder that the user named to a place in the store, without making anything.

use std::path::{Component, Path, Prefix};

use downpour_destination::{Error, Result};

use super::{LocalStore, disk};

impl LocalStore {
    /// The store, and the folder's path within it.
    pub fn for_folder(folder: &Path) -> Result<(Self, object_store::path::Path)> {
        let refuse = |why: &dyn std::fmt::Display| Error::Unusable {
            problem: format!("`{}` cannot hold tables: {why}", folder.display()),
            remedy: "choose a folder that this user may write to, or one that can be made".into(),
        };
        let absolute = std::path::absolute(folder).map_err(|error| refuse(&error))?;
        let mut resolved = std::path::PathBuf::new();
        let mut existing = resolved.clone();
        for component in absolute.components() {
            match component {
                Component::ParentDir => drop(resolved.pop()),
                // On Windows a drive is no folder until its root follows.
                Component::Prefix(_) => {
                    resolved.push(component);
                    continue;
                }
                other => resolved.push(other),
            }
            match resolved.canonicalize() {
                Ok(real) if real.is_dir() => (existing, resolved) = (real.clone(), real),
                Err(error) if disk::is_absent(&error) && !resolved.is_symlink() => {}
                Err(error) if !disk::is_absent(&error) => return Err(refuse(&error)),
                _ => return Err(refuse(&format!("`{}` is not a folder", resolved.display()))),
            }
        }
        // The store's paths have no place for a server's name, so tables would land elsewhere.
        if let Some(Component::Prefix(prefix)) = resolved.components().next()
            && !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_))
        {
            return Err(Error::Unusable {
                problem: format!("`{}` is not on a local drive", folder.display()),
                remedy: "choose a folder on a drive of this machine, or a bucket".into(),
            });
        }
        let root = object_store::path::Path::from_absolute_path(&resolved);
        Ok((Self { existing }, root.map_err(|error| refuse(&error))?))
    }
}
