// SPDX-License-Identifier: MIT OR Apache-2.0
//! Names user-mode samples by file and symbol, even after their processes have exited.

mod events;
mod files;
mod history;

use crate::model::{Capture, Doubt, ImageId, Location, Row, Settings};
use crate::sys::ring::Ring;
use events::{Event, Mapping};
use files::{File, Files};
use history::History;
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::time::{ClockId, clock_gettime};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

const ONLINE_CPUS: &str = "/sys/devices/system/cpu/online";
/// The most forks, execs and mappings that are kept: about 150 MiB.
const MAX_EVENTS: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot watch mappings with perf_event_open ({0}), so user mode is counted by process, not by \
     symbol; that takes root, or CAP_PERFMON and locked memory"
)]
pub struct Error(#[from] io::Error);

/// Each CPU's ring with the time of its last record, and what has come from them.
struct Log {
    rings: Vec<(Ring, u64)>,
    events: Vec<Event>,
    /// Whether records are missing, of any time.
    is_blind: bool,
}

impl Log {
    fn drain(&mut self) {
        for (ring, last_time) in &mut self.rings {
            let (records, was_full) = ring.drain();
            if self.events.len() >= MAX_EVENTS {
                self.is_blind = true;
                continue;
            }
            events::parse(&records, last_time, &mut self.events);
            if was_full {
                self.events.push(Event::gap(now(ClockId::Monotonic) as u64));
            }
        }
    }
}

fn now(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Follows every process's executable mappings, on a thread that ends when this is dropped.
pub struct Watcher {
    log: Arc<Mutex<Log>>,
    _alive: OwnedFd,
    online: String,
    /// By the monotonic clock.
    started: i64,
    /// What turns that clock into the time of day.
    boot: i64,
    files: Files,
}

impl Watcher {
    /// Starts to watch if `settings` sample user mode, and makes them keep its addresses. Call it
    /// before the run starts. After an error they still count user mode by process.
    pub fn for_run(settings: &mut Settings) -> Result<Option<Self>, Error> {
        let watcher = settings.user.then(Self::start).transpose()?;
        settings.user_addresses = watcher.is_some();
        Ok(watcher)
    }

    fn start() -> io::Result<Self> {
        let online = std::fs::read_to_string(ONLINE_CPUS)?;
        let last = online.trim().rsplit([',', '-']).next();
        let mut rings = Vec::new();
        for cpu in 0..=last.and_then(|last| last.parse().ok()).unwrap_or(0) {
            match Ring::open(cpu) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) => {}
                ring => rings.push((ring?, 0)),
            }
        }
        let (ended, alive) = pipe_with(PipeFlags::CLOEXEC)?;
        let mut watched = vec![ended];
        for (ring, _) in &rings {
            watched.push(ring.as_fd().try_clone_to_owned()?);
        }
        let log = Arc::new(Mutex::new(Log {
            rings,
            events: Vec::new(),
            is_blind: false,
        }));
        let shared = log.clone();
        std::thread::Builder::new().spawn(move || {
            let mut fds = Vec::from_iter(watched.iter().map(|fd| PollFd::new(fd, PollFlags::IN)));
            while matches!(poll(&mut fds, None), Ok(_) | Err(rustix::io::Errno::INTR))
                && fds[0].revents().is_empty()
            {
                shared
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .drain();
            }
        })?;
        let existing = events::existing();
        log.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .events
            .extend(existing);
        let started = now(ClockId::Monotonic);
        Ok(Self {
            log,
            _alive: alive,
            online,
            started,
            boot: now(ClockId::Realtime) - started,
            files: Files::default(),
        })
    }

    /// Moves a capture's user-mode addresses into images with symbols. Its rows keep their order.
    /// It can be called for each snapshot of a run.
    pub fn name(&mut self, capture: &mut Capture) {
        let mut events = {
            let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
            log.drain();
            // A CPU that has come online has no ring.
            log.is_blind |=
                std::fs::read_to_string(ONLINE_CPUS).is_ok_and(|now| now != self.online);
            let blind = log.is_blind.then_some(Event::gap(u64::MAX));
            Vec::from_iter(log.events.iter().cloned().chain(blind))
        };
        events.sort_by_key(|event| event.time);
        let history = History::new(&events);

        let mut places = FxHashMap::default();
        let mut ids = FxHashMap::default();
        let mut used = BTreeMap::<ImageId, (Arc<File>, BTreeSet<u32>)>::new();
        let mut tables = std::mem::take(&mut capture.tables);
        let mut place = |_, row: &mut Row| {
            let pid = capture.task(row.task).local_pid;
            let Some(address) = row
                .location
                .user_address()
                .filter(|&at| at != 0 && pid != 0)
            else {
                return;
            };
            row.location = *places.entry((row.task, address)).or_insert_with(|| {
                let name = &capture.task(row.task).name;
                let mappings = history.candidates(pid, name, address).unwrap_or_default();
                match self.locate(pid, address, &mappings) {
                    Ok((file, offset)) => {
                        let id = *ids
                            .entry(file.key())
                            .or_insert_with(|| capture.add_image(file.image()));
                        let (_, offsets) = used.entry(id).or_insert((file, BTreeSet::new()));
                        offsets.insert(offset);
                        Location::new(id, offset)
                    }
                    Err((doubt, path)) => Location::new(files::doubtful(capture, doubt, &path), 0),
                }
            });
        };
        tables.iter_mut().for_each(|table| table.update(&mut place));
        capture.tables = tables;
        for (id, (file, offsets)) in used {
            capture.image_mut(id).symbols = file.functions(offsets.into_iter());
        }
    }

    /// The file and the offset of an address, if all of its mappings agree on them.
    fn locate(
        &mut self,
        pid: u32,
        address: u64,
        mappings: &[(&Mapping, u64)],
    ) -> Result<(Arc<File>, u32), (Doubt, PathBuf)> {
        let mut places = mappings.iter().map(|&(mapping, time)| {
            let seen = self.boot + self.started.max(time as i64);
            let doubt = |doubt| (doubt, mapping.path.clone());
            let file = self.files.open(pid, mapping, seen).map_err(doubt)?;
            let byte = (address - mapping.addresses.start).wrapping_add(mapping.file_offset);
            let offset = file.offset(byte).ok_or_else(|| doubt(Doubt::FileChanged))?;
            Ok((file, offset))
        });
        let first = places.next().ok_or((Doubt::Missed, PathBuf::new()))?;
        let key = |place: &Result<(Arc<File>, u32), (Doubt, PathBuf)>| match place {
            Ok((file, offset)) => Ok((file.key(), *offset)),
            Err(doubt) => Err(doubt.clone()),
        };
        if places.any(|other| key(&other) != key(&first)) {
            return Err((Doubt::Reused, PathBuf::new()));
        }
        first
    }
}
