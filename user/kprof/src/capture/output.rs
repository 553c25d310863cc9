// SPDX-License-Identifier: MIT OR Apache-2.0
//! Writes a capture file whole or not at all.

use super::Capture;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const PRIVATE: u32 = 0o600;

/// A place that has been checked to take a capture.
#[derive(Debug)]
pub enum Output {
    /// A regular file, which need not exist yet.
    File(PathBuf),
    /// A pipe or a device, which is written to and never replaced.
    Stream(File),
}

impl Output {
    /// Checks that a capture can be written to `path`, or to standard output for `-`.
    /// It leaves nothing behind.
    pub fn new(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stream(
                io::stdout().as_fd().try_clone_to_owned()?.into(),
            ));
        }
        let path = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => fs::canonicalize(path)?,
            Ok(_) => return File::options().write(true).open(path).map(Self::Stream),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(error) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => return Err(error),
            Err(_) => std::path::absolute(path)?,
        };
        if old_path(&path).is_dir() {
            return Err(io::Error::other("a folder is in the way of its .old copy"));
        }
        draft_beside(&path, PRIVATE)?;
        Ok(Self::File(path))
    }

    /// Writes the capture with mode 0600, keeps an earlier file as FILE.old, and gives the size.
    pub fn save(self, capture: &Capture) -> io::Result<usize> {
        let bytes = capture.to_bytes()?;
        match self {
            Self::Stream(mut stream) => stream.write_all(&bytes)?,
            Self::File(path) => {
                let mut draft = draft_beside(&path, PRIVATE)?;
                draft.as_file_mut().write_all(&bytes)?;
                draft.as_file().sync_all()?;
                match fs::rename(&path, old_path(&path)) {
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => draft.persist(&path)?,
                };
            }
        }
        Ok(bytes.len())
    }

    /// Writes something other than a capture, with the usual mode and no `.old` copy.
    pub fn export<E: From<io::Error>>(
        self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), E> {
        let fill = |file: &File| {
            let mut out = io::BufWriter::with_capacity(1 << 16, file);
            write(&mut out)?;
            Ok::<_, E>(out.flush()?)
        };
        match self {
            Self::Stream(stream) => fill(&stream),
            Self::File(path) => {
                let earlier = fs::metadata(&path).map(|earlier| earlier.permissions().mode());
                let draft = draft_beside(&path, earlier.unwrap_or(0o666))?;
                fill(draft.as_file())?;
                draft.persist(&path).map_err(io::Error::from)?;
                Ok(())
            }
        }
    }
}

fn old_path(path: &Path) -> PathBuf {
    let mut old = path.as_os_str().to_owned();
    old.push(".old");
    old.into()
}

fn draft_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    // The crate's own errors name the draft, which means nothing to the user.
    (tempfile::Builder::new()
        .prefix(".kprof")
        .permissions(fs::Permissions::from_mode(mode))
        .tempfile_in(folder))
    .map_err(|e| e.kind().into())
}
