//! What the user can do about a failure of storage, by its cause.

use std::error::Error;
use std::{fmt, io};

/// A cause, with a remedy from the code that detected it. It is shown as the cause alone.
#[derive(Debug)]
pub struct Remedied {
    cause: Box<dyn Error + Send + Sync>,
    remedy: &'static str,
}

impl Remedied {
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>, remedy: &'static str) -> Self {
        let cause = cause.into();
        Self { cause, remedy }
    }
}

impl fmt::Display for Remedied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for Remedied {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}

/// The remedy of the outermost cause that has one.
pub fn remedy_for(error: &(dyn Error + 'static)) -> &'static str {
    let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
    let remedy = causes.find_map(|cause| match cause.downcast_ref::<Remedied>() {
        Some(known) => Some(known.remedy),
        None => cause.downcast_ref().map(of_system),
    });
    remedy.unwrap_or("run again")
}

fn of_system(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    /// ENFILE and EMFILE, which have no kind.
    const TOO_MANY_FILES: [Option<i32>; 2] = [Some(23), Some(24)];
    match error.kind() {
        StorageFull => "free some space on the destination's disk, then run again",
        QuotaExceeded => "raise this user's disk quota or free some of it, then run again",
        FileTooLarge => "raise the limit on a file's size (`ulimit -f`), then run again",
        PermissionDenied | ReadOnlyFilesystem => "let this user write there, then run again",
        NotFound | NotADirectory | UnexpectedEof => {
            "make sure that nothing else moves or deletes the destination's files, then run again"
        }
        ConnectionReset
        | ConnectionAborted
        | ConnectionRefused
        | BrokenPipe
        | TimedOut
        | NetworkDown
        | NetworkUnreachable
        | HostUnreachable
        | StaleNetworkFileHandle => {
            "check the network and the destination's server, then run again"
        }
        _ if cfg!(unix) && TOO_MANY_FILES.contains(&error.raw_os_error()) => {
            "raise the limit on open files (`ulimit -n`), then run again"
        }
        _ => "check the destination's disk in the system's log, then run again",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error::OutcomeUnknown;

    #[test]
    fn only_a_full_disk_is_told_to_free_space() {
        let failed = |kind| crate::Error::storage("write", io::Error::from(kind));
        let (table, source) = ("Account".into(), failed(io::ErrorKind::StorageFull).into());
        let locked = Remedied::new("lock timeout", "end the transaction");
        for (error, expected) in [
            (failed(io::ErrorKind::StorageFull), "free some space"),
            (OutcomeUnknown { table, source }, "free some space"),
            (failed(io::ErrorKind::TimedOut), "check the network"),
            (failed(io::ErrorKind::NotFound), "make sure that nothing"),
            (
                crate::Error::storage("write", locked),
                "end the transaction",
            ),
            (crate::Error::storage("write", "unheard of"), "run again"),
        ] {
            assert!(error.hint().starts_with(expected), "{}", error.hint());
        }
    }
}
