// SPDX-License-Identifier: MIT OR Apache-2.0
//! Whether a run has left the machine as it found it.

use super::finding::{Finding, REPORT_IT};
use super::workload;
use crate::device::host::read;
use crate::device::{Device, Error, Info, watchdog};
use crate::model::Source;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

/// A counter that was left running would interrupt 25 times in each round, on each CPU.
const ROUNDS: usize = 4;
/// More than the watchdog takes by chance.
const NMIS_A_CPU: u64 = 10;
/// What the kernel logs when a driver mishandles the PMU, and what to call it.
const COMPLAINTS: [(&str, &str); 3] = [
    ("NMI received for unknown reason", "an unknown NMI"),
    ("unchecked MSR access", "a register access that faulted"),
    ("WARNING:", "a warning"),
];

const RATE_LIMIT: &str = "/proc/sys/kernel/perf_event_max_sample_rate";

/// The machine before a run.
pub(super) struct Baseline {
    watchdog: bool,
    auto_source: Source,
    rate_limit: Option<u64>,
    /// At the end of the kernel's log, if that can be read.
    log: Option<File>,
}

impl Baseline {
    pub fn new(info: &Info) -> Self {
        let log = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open("/dev/kmsg");
        Self {
            watchdog: watchdog::is_on(),
            auto_source: info.auto_source,
            rate_limit: read(RATE_LIMIT).parse().ok(),
            log: log
                .and_then(|mut log| log.seek(SeekFrom::End(0)).map(|_| log))
                .ok(),
        }
    }

    /// The kernel lowers perf's limit, for everyone and for good, when its handler is slow.
    pub fn lowered_limit(&self) -> Option<Finding> {
        let (before, now) = (self.rate_limit?, read(RATE_LIMIT).parse::<u64>().ok()?);
        (now < before).then(|| {
            let found = format!(
                "perf's interrupts are slow here, so the kernel has lowered perf's limit from \
                 {before} to {now} samples a second"
            );
            let fix = format!("sysctl kernel.perf_event_max_sample_rate={before}");
            Finding::ok("limit", found).note(format!("run `{fix}`"))
        })
    }

    pub fn compare(self) -> Result<Finding, Error> {
        let before = nmis();
        workload::run(ROUNDS).map_err(|e| Error::Failed("run the workload", e))?;
        let since = nmis()
            .into_iter()
            .zip(before)
            .map(|(now, then)| now.saturating_sub(then));
        let nmis = since.max().unwrap_or(0);
        let mut faults = Vec::new();
        if nmis > NMIS_A_CPU {
            faults.push(format!("{nmis} NMIs came to one CPU after the stop"));
        }
        if Device::open()?.info().auto_source != self.auto_source {
            faults.push("the counters are not as free as they were".into());
        }
        if watchdog::is_on() != self.watchdog {
            faults.push("the NMI watchdog is not as it was".into());
        }
        let log = self.log.map(new_lines);
        let logged = |(text, _): &&(&str, &str)| log.as_ref().is_some_and(|log| log.contains(text));
        let complaints = COMPLAINTS.iter().filter(logged);
        faults.extend(complaints.map(|(_, what)| format!("the kernel's log has {what}")));

        let clean = "no NMI after the stop; counters and watchdog as before";
        Ok(match (faults.is_empty(), log) {
            (true, Some(_)) => Finding::ok("release", format!("{clean}; nothing in the log")),
            (true, None) => Finding::ok("release", format!("{clean}; the log is unreadable"))
                .note("look for unknown NMIs in `dmesg`"),
            (false, _) => Finding::ok("release", faults.join("; ")).fail(REPORT_IT),
        })
    }
}

/// Each CPU's NMIs since boot.
fn nmis() -> Vec<u64> {
    let table = read("/proc/interrupts");
    let counts = table
        .lines()
        .find_map(|line| line.trim_start().strip_prefix("NMI:"));
    let counts = counts.unwrap_or_default().split_whitespace();
    counts
        .map_while(|count| count.parse::<u64>().ok())
        .collect()
}

fn new_lines(mut log: File) -> String {
    let (mut text, mut record) = (String::new(), [0; 8192]);
    loop {
        match log.read(&mut record) {
            Ok(len @ 1..) => text += &String::from_utf8_lossy(&record[..len]),
            // Some records were overwritten, and the next read goes on after them.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            _ => return text,
        }
    }
}
