//! The file of `--report`.

use std::io;
use std::path::Path;

use downpour_config::{Failure, Replacement, Result};

use crate::live;

pub struct ReportFile<'a> {
    path: &'a Path,
    replacement: Replacement,
}

impl<'a> ReportFile<'a> {
    /// Call this before any API call, so that a wrong path costs none.
    pub fn open(path: &'a Path) -> Result<Self> {
        let replacement = match path.metadata() {
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a plain file")),
            _ => Replacement::private(path),
        };
        let replacement = replacement.map_err(|error| cannot_write(path, error))?;
        Ok(Self { path, replacement })
    }

    pub fn write(self, findings: &live::Report) -> Result<String> {
        let Self { path, replacement } = self;
        let written = replacement.finish(&live::shareable::json(findings));
        written.map_err(|error| cannot_write(path, error))?;
        Ok(format!(
            "{} has the findings, and none of the org's data",
            path.display()
        ))
    }
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::usage(
        format!("cannot write the report to {}: {error}", path.display()),
        "give --report a file in a folder that exists and can be written",
    )
}
