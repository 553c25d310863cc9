// SPDX-License-Identifier: MIT OR Apache-2.0
//! Talks to the kernel module through /dev/kprof.

pub mod hooks;
pub mod host;
mod module;
mod settings;
mod snapshot;
mod status;
pub mod watchdog;

pub use settings::{Event, EventKind, Mode, Settings, Source};
pub use snapshot::Snapshot;
pub use status::{Books, Info, Merged, Run, Status};

use crate::abi::*;
use crate::{sys, text};
use rustix::io::Errno;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use zerocopy::FromZeros;

pub const PATH: &str = "/dev/kprof";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0}: no such device, so the module is not loaded; run `modprobe kprof` or `insmod kprof.ko`"
    )]
    NotLoaded(PathBuf),
    #[error(
        "{0}: permission denied; profiling needs root (try sudo), on a kernel that is not locked down"
    )]
    Denied(PathBuf),
    #[error("{0}: {1}")]
    Open(PathBuf, io::Error),
    #[error("{0} is not kprof's device")]
    Foreign(PathBuf),
    #[error("cannot load the module: {0}")]
    Load(String),
    #[error("a run is already going; end it with `kprof stop`, or give --replace to discard it")]
    Busy,
    /// In the module's words.
    #[error("{0}")]
    CountersHeld(String),
    /// In the module's words.
    #[error("{0}")]
    Refused(String),
    #[error("another run has taken this one's place")]
    Replaced,
    #[error("nothing has been profiled yet; begin with `kprof start`")]
    Idle,
    #[error("cannot {0}: {1}")]
    Failed(&'static str, io::Error),
    #[error("the module sent what this tool cannot read ({0}); install matching versions")]
    Unreadable(&'static str),
}

/// How a run begins and ends. `enum kprof_flag` describes the fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    pub until_close: bool,
    pub replace: bool,
    pub resume: bool,
    pub background: bool,
}

/// The open device. It is closed on exec.
#[derive(Debug)]
pub struct Device {
    file: File,
    info: Info,
}

impl Device {
    pub fn open() -> Result<Self, Error> {
        Self::open_at(Path::new(PATH))
    }

    pub fn open_at(path: &Path) -> Result<Self, Error> {
        let explain = |error: io::Error| match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO) => Error::NotLoaded(path.into()),
            Some(Errno::ACCESS | Errno::PERM) => Error::Denied(path.into()),
            Some(Errno::NOTTY | Errno::INVAL) => Error::Foreign(path.into()),
            _ => Error::Open(path.into(), error),
        };
        let file = (File::options().read(true).write(true).open(path)).map_err(explain)?;
        let mut info = kprof_info::new_zeroed();
        sys::control::<KPROF_IOC_INFO, _>(&file, &mut info).map_err(|e| explain(e.into()))?;
        let info = Info::from_abi(&info);
        Ok(Self { file, info })
    }

    /// Opens the device, loading the module first if need be.
    pub fn open_or_load() -> Result<Self, Error> {
        match Self::open() {
            Err(Error::NotLoaded(_)) => {
                let loaded = module::load();
                // Someone else may have loaded it meanwhile.
                Self::open().map_err(|error| loaded.map_or_else(Error::Load, |()| error))
            }
            other => other,
        }
    }

    /// What the machine offered when the device was opened.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Starts a run and gives its id. [`watchdog::start`] also frees the counters for it.
    pub fn start(&self, settings: &Settings, lifetime: Lifetime) -> Result<u64, Error> {
        let mut start = kprof_start::new_zeroed();
        start.config = settings.to_abi(lifetime).map_err(Error::Refused)?;
        let result = sys::control::<KPROF_IOC_START, _>(&self.file, &mut start);
        let message = text::from_field(&start.message);
        match result {
            Ok(()) => Ok(start.run_id),
            Err(Errno::BUSY) => Err(Error::Busy),
            Err(Errno::AGAIN) => Err(Error::CountersHeld(message)),
            Err(errno) if message.is_empty() => Err(failed("start", errno)),
            Err(_) => Err(Error::Refused(message)),
        }
    }

    pub fn stop(&self, mut run_id: u64) -> Result<(), Error> {
        sys::control::<KPROF_IOC_STOP, _>(&self.file, &mut run_id).map_err(|e| failed("stop", e))
    }

    pub fn reset(&self, mut run_id: u64) -> Result<(), Error> {
        sys::control::<KPROF_IOC_RESET, _>(&self.file, &mut run_id).map_err(|e| failed("reset", e))
    }

    pub fn status(&self) -> Result<Status, Error> {
        let mut status = kprof_status::new_zeroed();
        sys::control::<KPROF_IOC_STATUS, _>(&self.file, &mut status)
            .map_err(|errno| failed("read the status", errno))?;
        Status::from_abi(&status)
    }

    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        let mut size = 0u64;
        sys::control::<KPROF_IOC_SNAPSHOT, _>(&self.file, &mut size)
            .map_err(|errno| failed("take a snapshot", errno))?;
        let bytes = sys::map(&self.file, size as usize)
            .map_err(|error| Error::Failed("map the snapshot", error))?;
        Snapshot::new(crate::input::Bytes::Mapped(bytes))
    }
}

fn failed(action: &'static str, errno: Errno) -> Error {
    match errno {
        Errno::STALE => Error::Replaced,
        _ => Error::Failed(action, errno.into()),
    }
}
