//! Files that several builds share.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{At, Result};

/// The folder in the user's cache that holds what does not depend on any project.
pub(crate) fn user_cache() -> Option<PathBuf> {
    let xdg = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    Some(
        xdg.or_else(|| Some(env::home_dir()?.join(".cache")))?
            .join("wavelock"),
    )
}

/// Waits until no other thread or process works on `path`, and keeps them out while the result lives.
///
/// The operating system drops the lock with its holder, so a killed build leaves none behind.
pub(crate) fn lock(path: &Path) -> Result<File> {
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir).at(dir)?;
    }
    let path = path.with_added_extension("lock");
    let file = File::create(&path).at(&path)?;
    file.lock().at(&path)?;
    Ok(file)
}

pub(crate) fn modified(path: &Path) -> Result<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).at(path)
}

pub(crate) fn set_modified(path: &Path, time: SystemTime) -> Result<()> {
    File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(time))
        .at(path)
}
