// SPDX-License-Identifier: MIT OR Apache-2.0
//! The function that a row is named after.

use super::frame::Frame;
use super::profile::Profile;
use crate::model::{ImageId, Metric, Row, Table};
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

/// Names the rows of one table. A sample or a call goes by the function that it is in. Every sleep
/// is in the scheduler, so that goes by the innermost function outside it.
pub struct Sites<'p> {
    profile: &'p Profile<'p>,
    /// For a table of sleeps, whether each frame is passed over.
    passed_over: Option<Vec<bool>>,
}

impl<'p> Sites<'p> {
    pub fn new(profile: &'p Profile<'p>, table: &Table) -> Self {
        let passed_over = table.measures(Metric::Switches).then(|| {
            let scheduler = SCHEDULER.map(Pattern::new);
            let is_passed_over = |frame| {
                let name = profile.frame_name(frame);
                name.ends_with(INLINED)
                    || profile.frame_image(frame) == ImageId::VMLINUX
                        && scheduler.iter().any(|pattern| pattern.matches(name))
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
