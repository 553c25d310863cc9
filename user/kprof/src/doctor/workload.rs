// SPDX-License-Identifier: MIT OR Apache-2.0
//! Kernel work whose profile is known, because the scheduler times it: two system calls in turn.

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use std::fs::File;
use std::io::{self, Read};

/// Each call's name, and parts of the names that every stack inside it has one of.
pub(super) const CALLS: [(&str, &[&str]); 2] = [
    ("getrandom", &["getrandom", "get_random_bytes_user"]),
    ("read", &["vfs_read", "sys_read"]),
];
/// Each call's time in a round.
const TURN_NS: [u64; 2] = [7_500_000, 2_500_000];
/// What each call asks for: so much that the time between calls vanishes.
const BYTES: [usize; 2] = [32 << 10, 512 << 10];

pub(super) struct Done {
    /// The CPU time in each of [`CALLS`].
    pub ns: [u64; 2],
    /// The CPUs that had at least one round.
    pub cpus: Vec<u32>,
}

impl Done {
    pub fn seconds(&self) -> f64 {
        self.ns.iter().sum::<u64>() as f64 / 1e9
    }
}

fn thread_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Does `rounds` rounds of 10 ms on this thread, or one on each of its CPUs if those are more.
pub(super) fn run(rounds: usize) -> io::Result<Done> {
    let allowed = sched_getaffinity(None)?;
    let cpus = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
    let (mut zeros, mut buffer) = (File::open("/dev/zero")?, vec![1; BYTES[1]]);
    let mut ns = [0; 2];
    let work = (0..rounds.max(cpus.len())).try_for_each(|round| {
        let mut one = CpuSet::new();
        one.set(cpus[round % cpus.len()]);
        sched_setaffinity(None, &one)?;
        // Each call is first in turn, since a CPU that was idle is slow at first.
        for call in [round % 2, 1 - round % 2] {
            let buffer = &mut buffer[..BYTES[call]];
            ns[call] += repeat(TURN_NS[call], || match call {
                0 => Ok(getrandom(&mut *buffer, GetRandomFlags::empty())?),
                _ => zeros.read(buffer),
            })?;
        }
        io::Result::Ok(())
    });
    sched_setaffinity(None, &allowed)?;
    work.map(|()| Done {
        ns,
        cpus: cpus.into_iter().map(|cpu| cpu as u32).collect(),
    })
}

/// Makes a call for at least `ns` of CPU time, and gives the time that it took.
fn repeat(ns: u64, mut call: impl FnMut() -> io::Result<usize>) -> io::Result<u64> {
    let began = thread_ns();
    loop {
        call()?;
        let spent = thread_ns() - began;
        if spent >= ns {
            return Ok(spent);
        }
    }
}
