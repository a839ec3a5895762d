//! The user's cache folder.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The user's cache folder, unless it is another user's, as under `sudo`.
pub(crate) fn cache_home() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = stated.or_else(|| Some(PathBuf::from(env::var_os("HOME")?).join(".cache")))?;
    is_ours(&folder.ancestors().find_map(|path| fs::metadata(path).ok())?).then_some(folder)
}

pub(crate) fn is_ours(file: &fs::Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
}

/// Makes a file that only its owner can read, and that appears whole or not at all.
pub(crate) fn write_whole(path: &Path, write: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    write(draft.as_file_mut())?;
    draft.persist(path)?;
    Ok(())
}
