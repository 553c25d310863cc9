// SPDX-License-Identifier: MIT OR Apache-2.0
//! The function that a row is named after.

use super::frame::Frame;
use super::profile::Profile;
use crate::model::{ImageId, Metric, Row, Table, Timed};
use crate::symbols::debug::INLINED;
use crate::util::Pattern;

/// The scheduler's ways in, and the interrupts that preempt, which say nothing of why a task
/// left the CPU.
const SCHEDULER: [&str; 13] = [
    "__traceiter_sched_switch",
    "__schedule",
    "schedule",
    "schedule_timeout*",
    "schedule_hrtimeout*",
    "schedule_preempt_disabled",
    "io_schedule*",
    "preempt_schedule*",
    "__cond_resched*",
    "*irqentry_exit*",
    "asm_sysvec_*",
    "asm_common_interrupt",
    "dynamic_*_resched",
];

/// The ways into each kind of lock.
const LOCKING: [&str; 23] = [
    "*trace*_contention_*",
    "*queued_*_lock_slowpath*",
    "_raw_*lock*",
    "do_raw_*lock",
    "raw_spin_rq_lock*",
    "*mutex_lock*",
    "*mutex_optimistic_spin*",
    "osq_lock",
    "*rt_mutex_*",
    "rt_*_lock*",
    "rtlock_*",
    "*rwbase_*",
    "rwsem_*",
    "*percpu_down_*",
    "percpu_rwsem_*",
    "down",
    "down_read*",
    "down_write*",
    "down_interruptible",
    "down_killable",
    "down_timeout",
    "__down*",
    "___down*",
];

/// What `udelay` and its kin spin in.
const DELAYS: [&str; 5] = ["delay_*", "__delay", "__*udelay", "__ndelay", "read_tsc"];

/// Names the rows of one table. A sample or a call goes by the function that it is in. Every sleep
/// is in the scheduler, and every wait for a lock in the locking code, so those go by the innermost
/// function outside that.
pub struct Sites<'p> {
    profile: &'p Profile<'p>,
    /// Whether each frame is passed over, if any is.
    passed_over: Option<Vec<bool>>,
}

impl<'p> Sites<'p> {
    pub fn new(profile: &'p Profile<'p>, table: &Table) -> Self {
        let lists: &[&[&str]] = match profile.capture.timed() {
            _ if table.measures(Metric::Samples) => &[],
            Some(Timed::Sleeps) => &[&SCHEDULER],
            Some(Timed::Waits) => &[&SCHEDULER, &LOCKING],
            Some(Timed::Sections) => &[&DELAYS],
            _ => &[],
        };
        let passed_over = (!lists.is_empty()).then(|| {
            let patterns = Vec::from_iter(lists.concat().into_iter().map(Pattern::new));
            let is_passed_over = |frame| {
                let name = profile.frame_name(frame);
                name.ends_with(INLINED)
                    || profile.frame_image(frame) == ImageId::VMLINUX
                        && patterns.iter().any(|pattern| pattern.matches(name))
            };
            profile.frames().map(is_passed_over).collect()
        });
        Self {
            profile,
            passed_over,
        }
    }

    pub fn of(&self, row: &Row) -> Frame {
        let outside = self.passed_over.as_ref().and_then(|passed_over| {
            let mut frames = self
                .profile
                .functions_of(row)
                .map(|(id, _)| Frame::from(id));
            frames.find(|frame| !passed_over[frame.index()])
        });
        outside.unwrap_or_else(|| self.profile.leaf(row).into())
    }
}
