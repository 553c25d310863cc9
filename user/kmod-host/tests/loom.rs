// SPDX-License-Identifier: MIT OR Apache-2.0
//! The module's lock-free hand-overs, under every interleaving that loom can make.

#![allow(dead_code)]

#[path = "host/atomic.rs"]
pub mod atomic;
#[rustfmt::skip]
#[path = "../../../kmod/table/double_buffer.rs"]
mod double_buffer;
#[path = "host/mem.rs"]
pub mod mem;
#[rustfmt::skip]
#[path = "../../../kmod/util"]
mod util {
    pub mod hash;
}
#[rustfmt::skip]
#[path = "../../../kmod/source/pending.rs"]
mod pending;

mod sys {
    pub use crate::{atomic, mem};
}

use loom::sync::{mpsc, Arc};
use loom::thread;

use double_buffer::DoubleBuffer;
use pending::{Open, Pending};

/// A CPU counts samples, and between them serves two IPIs from a reader. Gives what was read.
fn drain_twice(reader_waits: bool) -> u32 {
    let buffers = Arc::new(DoubleBuffer::new(0_u32, 0));
    let (ipi, ipis) = mpsc::channel();
    let (done, dones) = mpsc::channel();
    let cpu = thread::spawn({
        let buffers = buffers.clone();
        move || {
            for _ in 0..2 {
                // SAFETY: This thread is the only writer, and also the one that swaps.
                unsafe {
                    buffers.write(|count| *count += 1);
                    ipis.recv().unwrap();
                    buffers.write(|count| *count += 10);
                    buffers.swap();
                }
                done.send(()).unwrap();
            }
        }
    });
    let mut total = 0;
    for _ in 0..2 {
        // SAFETY: This thread is the only reader. Loom checks that the rest holds.
        let take = || unsafe { buffers.read(std::mem::take) };
        assert!(take() == 0 || !reader_waits, "the spare was not empty");
        ipi.send(()).unwrap();
        if !reader_waits {
            total += take();
        }
        dones.recv().unwrap();
        total += take();
    }
    cpu.join().unwrap();
    total
}

#[test]
fn each_sample_is_read_once() {
    loom::model(|| assert_eq!(drain_twice(true), 22));
}

#[test]
fn a_write_inside_a_write_is_turned_away() {
    loom::model(|| {
        let buffers = DoubleBuffer::new(0_u32, 0);
        // SAFETY: There is one thread, and the swap is outside every write.
        unsafe {
            let nested = buffers.try_write(|count| {
                *count += 1;
                (
                    buffers.try_write(|count| *count += 10),
                    buffers.read(|spare| *spare),
                )
            });
            assert_eq!(nested, Some((None, 0)));
            assert_eq!(buffers.try_write(|count| *count += 100), Some(()));
            buffers.swap();
            assert_eq!(buffers.read(|count| *count), 101);
        }
    });
}

/// Loom aborts on a second panic while unwinding, so the racy model runs in a process of its own.
#[test]
fn the_model_catches_a_reader_that_does_not_wait() {
    const NAME: &str = "the_model_catches_a_reader_that_does_not_wait";
    if std::env::var_os("RACE").is_some() {
        return loom::model(|| assert_eq!(drain_twice(false), 22));
    }
    let out = std::process::Command::new(std::env::current_exe().unwrap())
        .args([NAME, "--nocapture"])
        .env("RACE", "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&out.stderr);
    assert!(
        !out.status.success() && said.contains("Causality violation"),
        "{said}"
    );
}

fn open_of(task: u64) -> Open {
    Open {
        began: 100 * task,
        task,
        note: task,
        ..Open::default()
    }
}

#[test]
fn two_tasks_never_share_a_slot() {
    loom::model(|| {
        let pending = Arc::new(Pending::new(1).unwrap());
        let time = |task: u64| {
            let pending = pending.clone();
            thread::spawn(move || {
                let opened = pending.open(task, &open_of(task)).is_some();
                assert_eq!(pending.take(task), opened.then(|| open_of(task)));
                opened
            })
        };
        let [first, second] = [time(1), time(2)].map(|task| task.join().unwrap());
        assert!(first || second);
    });
}

/// The survey may take a task for gone. It must then not free the slot of the next.
#[test]
fn an_interval_is_ended_once() {
    loom::model(|| {
        let pending = Arc::new(Pending::new(1).unwrap());
        assert_eq!(pending.open(1, &open_of(1)), Some(0));
        let survey = thread::spawn({
            let pending = pending.clone();
            move || pending.slots()[0].end(open_of(1).began)
        });
        let by_owner = pending.slots()[0].end(open_of(1).began);
        let next = pending.open(2, &open_of(2));
        assert_ne!(by_owner, survey.join().unwrap());
        assert_eq!(pending.take(2), next.map(|_| open_of(2)));
    });
}

#[test]
fn keys_that_share_a_home_are_all_found() {
    let mut model = loom::model::Builder::new();
    model.max_branches = 10_000;
    model.check(|| {
        // With one slot more than a key has ways, all begin at the first.
        let pending = Pending::new(17).unwrap();
        let slots = Vec::from_iter((1..=17).map(|key| pending.open(key, &open_of(key))));
        assert_eq!((slots[15], slots[16]), (Some(15), None));
        for key in 1..=16 {
            assert_eq!(pending.take(key), Some(open_of(key)));
        }
    });
}

#[test]
fn work_that_is_only_queued_is_not_counted_as_cut_short() {
    loom::model(|| {
        let pending = Pending::new(17).unwrap();
        let queued = Open {
            task: 0,
            ..open_of(2)
        };
        pending.open(1, &open_of(1)).unwrap();
        pending.open(2, &queued).unwrap();
        assert_eq!((pending.end_all(), pending.take(2)), (1, None));
    });
}
