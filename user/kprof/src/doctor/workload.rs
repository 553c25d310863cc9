// SPDX-License-Identifier: MIT OR Apache-2.0
//! Kernel work whose profile is known, because the scheduler times it: two system calls in turn.

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use std::collections::BTreeMap;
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

#[derive(Default)]
pub(super) struct Done {
    /// The CPU time in each of [`CALLS`].
    pub ns: [u64; 2],
    /// The time on each CPU that had a round.
    pub cpus: BTreeMap<u32, u64>,
    pub rounds: usize,
}

impl Done {
    pub fn seconds(&self) -> f64 {
        self.ns.iter().sum::<u64>() as f64 / 1e9
    }

    /// Does more rounds on this thread, each `scale` times 10 ms long and on the next of its CPUs.
    pub fn go_on(&mut self, rounds: usize, scale: u64) -> io::Result<()> {
        let allowed = sched_getaffinity(None)?;
        let cpus = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
        let (mut zeros, mut buffer) = (File::open("/dev/zero")?, vec![1; BYTES[1]]);
        let work = (self.rounds..self.rounds + rounds).try_for_each(|round| {
            let (cpu, mut one) = (cpus[round % cpus.len()], CpuSet::new());
            one.set(cpu);
            sched_setaffinity(None, &one)?;
            // Each call is first in turn, since a CPU that was idle is slow at first.
            for call in [round % 2, 1 - round % 2] {
                let buffer = &mut buffer[..BYTES[call]];
                let spent = repeat(TURN_NS[call] * scale, || match call {
                    0 => Ok(getrandom(&mut *buffer, GetRandomFlags::empty())?),
                    _ => zeros.read(buffer),
                })?;
                self.ns[call] += spent;
                *self.cpus.entry(cpu as u32).or_default() += spent;
            }
            Ok(())
        });
        self.rounds += rounds;
        sched_setaffinity(None, &allowed)?;
        work
    }
}

fn thread_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Does `rounds` rounds of 10 ms on this thread, or one on each of its CPUs if those are more.
pub(super) fn run(rounds: usize) -> io::Result<Done> {
    let cpus = sched_getaffinity(None)?.count() as usize;
    let mut done = Done::default();
    done.go_on(rounds.max(cpus), 1)?;
    Ok(done)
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
