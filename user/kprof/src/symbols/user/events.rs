// SPDX-License-Identifier: MIT OR Apache-2.0
//! What happens to processes' address spaces, from perf's records and from /proc.

use crate::util::text;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const RECORD_LOST: u32 = 2;
const RECORD_COMM: u32 = 3;
const RECORD_FORK: u32 = 7;
const RECORD_MMAP2: u32 = 10;
const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;

/// What tells that the file now at a path is the one that was mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    BuildId(String),
    Inode(u64),
}

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    /// Or the kernel's word for memory that has no file, such as `[vdso]`.
    pub path: PathBuf,
    pub identity: Identity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// The process was there before the run, under this name.
    Found(String),
    /// The child has the forking thread's name, which is known only for a process's first.
    Fork {
        parent: u32,
        by_leader: bool,
    },
    Exec(String),
    Rename(String),
    Map(Mapping),
    /// Records of any process may be missing here.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Event {
    /// By `CLOCK_MONOTONIC`; 0 for what was there before the run.
    pub time: u64,
    pub pid: u32,
    pub change: Change,
}

impl Event {
    pub(super) fn gap(time: u64) -> Self {
        Self {
            time,
            pid: 0,
            change: Change::Gap,
        }
    }
}

fn field<const N: usize>(record: &[u8], at: usize) -> Option<[u8; N]> {
    record.get(at..)?.first_chunk().copied()
}

/// Adds the events among one CPU's `records`. `last_time` is that of the CPU's last record.
pub(super) fn parse(mut records: &[u8], last_time: &mut u64, events: &mut Vec<Event>) {
    while let Some(size @ 16..) = field(records, 6).map(u16::from_ne_bytes) {
        let Some((record, rest)) = records.split_at_checked(size.into()) else {
            break;
        };
        let Some((record, &time)) = record.split_last_chunk() else {
            break;
        };
        let time = u64::from_ne_bytes(time);
        if field(record, 0) == Some(RECORD_LOST.to_ne_bytes()) {
            events.extend([*last_time, time].map(Event::gap));
        }
        events.extend(change(record).map(|(pid, change)| Event { time, pid, change }));
        (records, *last_time) = (rest, time);
    }
}

fn change(record: &[u8]) -> Option<(u32, Change)> {
    let word = |at| field(record, at).map(u32::from_ne_bytes);
    let long = |at| field(record, at).map(u64::from_ne_bytes);
    let misc = u16::from_ne_bytes(field(record, 4)?);
    // A process outside this PID namespace has the id 0.
    let pid = word(8).filter(|&pid| pid != 0)?;
    let change = match word(0)? {
        RECORD_FORK if word(16)? == pid => Change::Fork {
            parent: word(12)?,
            by_leader: word(20)? == word(12)?,
        },
        RECORD_COMM if misc & MISC_COMM_EXEC != 0 => {
            Change::Exec(text::from_field(record.get(16..)?))
        }
        RECORD_COMM if word(12)? == pid => Change::Rename(text::from_field(record.get(16..)?)),
        RECORD_MMAP2 => Change::Map(Mapping {
            addresses: long(16)?..long(16)?.saturating_add(long(24)?),
            file_offset: long(32)?,
            identity: match misc & MISC_MMAP_BUILD_ID {
                0 => Identity::Inode(long(48)?),
                _ => Identity::BuildId(text::hex(record.get(44..)?.get(..record[40].into())?)),
            },
            path: OsStr::from_bytes(record.get(72..)?.split(|&byte| byte == 0).next()?).into(),
        }),
        _ => return None,
    };
    Some((pid, change))
}

/// The processes that there are now, and their mappings.
pub(super) fn existing() -> Vec<Event> {
    let mut events = Vec::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let read = |name| std::fs::read(entry.path().join(name)).ok();
        let Some(pid) = entry.file_name().to_str().and_then(|pid| pid.parse().ok()) else {
            continue;
        };
        if let Some((name, maps)) = read("comm").zip(read("maps")) {
            let name = text::from_bytes(name.strip_suffix(b"\n").unwrap_or(&name));
            let maps = maps.split(|&byte| byte == b'\n').filter_map(mapping);
            let changes = [Change::Found(name)]
                .into_iter()
                .chain(maps.map(Change::Map));
            events.extend(changes.map(|change| Event {
                time: 0,
                pid,
                change,
            }));
        }
    }
    events
}

/// A line of /proc/PID/maps, if it is executable.
pub(super) fn mapping(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next = || std::str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = next()?.split_once('-')?;
    next().filter(|permissions| permissions.contains('x'))?;
    let (file_offset, _device, inode) = (hex(next()?)?, next()?, next()?.parse().ok()?);
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        file_offset,
        path: OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into(),
        identity: Identity::Inode(inode),
    })
}
