// SPDX-License-Identifier: MIT OR Apache-2.0
//! An oversubscribed host: a guest that has to share its core.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, hint, panic, thread};

use crate::{Output, Vm};

impl Vm {
    /// Like [`Vm::run`], with the whole emulator on one core of the host. From when the script
    /// makes the file `/share/rival` until it ends, a thread that never sleeps competes for that core.
    pub fn run_beside_rival(self, script: &str) -> Output {
        let share = tempfile::tempdir().expect("a temporary folder");
        let (vm, signal) = (self.share(share.path()), share.path().join("rival"));
        // Threads and processes inherit the core, and the caller's own thread must stay free.
        let confined = || {
            stay_on_this_core();
            thread::scope(|scope| {
                let guest = scope.spawn(|| vm.run(script));
                while !signal.exists() && !guest.is_finished() {
                    thread::sleep(Duration::from_millis(20));
                }
                while !guest.is_finished() {
                    hint::spin_loop();
                }
                guest.join()
            })
        };
        let output = thread::scope(|scope| scope.spawn(confined).join());
        output
            .and_then(|guest| guest)
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

fn stay_on_this_core() {
    /// Counted from the field after the thread's name.
    const PROCESSOR_FIELD: usize = 36;
    let stat = fs::read_to_string("/proc/thread-self/stat").expect("a thread's stat");
    let (thread_id, _) = stat.split_once(' ').expect("a thread's id");
    let (_, fields) = stat.rsplit_once(") ").expect("a thread's name");
    let core = fields.split(' ').nth(PROCESSOR_FIELD).expect("a core");
    let status = Command::new("taskset")
        .args(["--pid", "--cpu-list", core, thread_id])
        .stdout(Stdio::null())
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "taskset failed"
    );
}
