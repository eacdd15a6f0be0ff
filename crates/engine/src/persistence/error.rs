//! Why the data folder cannot be used, and what to do about it.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Its text names the problem and the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DataError(String);

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it cannot be written: {0}")]
    Unwritable(io::Error),
    #[error("another Minium is using it")]
    InUse,
    /// In the log or the files that go with it.
    #[error("{0}")]
    Damaged(String),
    /// Sound data that this server cannot take, or a file that repair does not apply to.
    #[error("cannot load {0}")]
    Unloadable(String),
    #[error("{0} does not belong to the log beside it")]
    Stranger(String),
    #[error("the server is shutting down")]
    Interrupted,
}

impl Problem {
    pub(super) fn unloadable(file: &str, reason: impl Display) -> Self {
        Self::Unloadable(format!("{file}: {reason}"))
    }

    pub(super) fn in_folder(self, dir: &Path) -> DataError {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        let dir = dir.display();
        let advice = match &self {
            Self::Unwritable(error) if error.kind() == io::ErrorKind::StorageFull => {
                "Free some room on its disk, or choose another folder with --dir.".into()
            }
            Self::Unwritable(_) => {
                let user = user();
                format!(
                    "Minium runs as user {user}. Give that user the folder \
                     (chown -R {user} {dir}), or choose another with --dir."
                )
            }
            Self::InUse => format!(
                "Stop that one (this one runs as user {}), or choose another folder with --dir.",
                user()
            ),
            Self::Damaged(_) => format!(
                "Nothing was changed. Restore a backup, or run `minium check --repair {dir}`, \
                 which goes back to the last sound state and keeps the original files."
            ),
            Self::Stranger(file) => format!(
                "Nothing was changed. To start from {file}, move the log's files \
                 (minium.* and minium-*) out of the folder. To keep the log's data, move {file} out."
            ),
            Self::Io(_) | Self::Unloadable(_) | Self::Interrupted => String::new(),
        };
        DataError(
            format!("data folder {dir}: {self}. {advice}")
                .trim_end()
                .into(),
        )
    }
}

impl From<minium_log::Error> for Problem {
    fn from(error: minium_log::Error) -> Self {
        match error {
            minium_log::Error::Io(error) => Self::Io(error),
            minium_log::Error::Damaged(damage) => Self::Damaged(damage.to_string()),
            other => Self::unloadable("the log", other),
        }
    }
}

/// The user's name if the system lists one, or else the number.
fn user() -> String {
    let id = rustix::process::geteuid().as_raw().to_string();
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let line = users
        .lines()
        .find(|line| line.split(':').nth(2) == Some(&id));
    line.and_then(|line| line.split(':').next())
        .map_or(id, Into::into)
}
