// SPDX-License-Identifier: MIT OR Apache-2.0
//! The report of `sched` mode: where tasks left the CPU, how often and for how long.

use super::graph::Filter;
use super::sheet::{self, Columns, Row, Value};
use super::{Format, Key, Options};
use crate::capture::{ImageId, Sleep};
use crate::profile::{Cost, Frame, Measure, Profile};
use crate::text;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::io::{self, Write};

/// The scheduler's ways in, and the interrupts that preempt, which say nothing of why a task left the CPU.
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

#[derive(Debug, thiserror::Error)]
#[error(
    "sched mode keeps no addresses, lines, CPUs or contexts; add up by image, symbol or process"
)]
pub struct NotKept;

/// The values of a line's keys.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    task: Option<u32>,
    image: Option<ImageId>,
    symbol: Option<Frame>,
    stack: Vec<Frame>,
}

/// A line for each process and stack, or for each value of the keys asked for, largest first.
pub struct Sleeps<'p> {
    columns: Columns<'p>,
    by: Vec<Key>,
    lines: Vec<(Group, Cost)>,
}

impl<'p> Sleeps<'p> {
    pub fn new(
        profile: &'p Profile<'p>,
        options: &Options,
        measure: Measure,
    ) -> Result<Self, NotKept> {
        let by = options.by.clone();
        if options.details
            || [Key::Cpu, Key::Context, Key::Line]
                .iter()
                .any(|key| by.contains(key))
        {
            return Err(NotKept);
        }
        let is_scheduler = |frame| {
            let name = profile.frame_name(frame);
            frame.function().is_none()
                || name.ends_with(crate::debug::INLINED)
                || profile.frame_image(frame) == ImageId::VMLINUX
                    && SCHEDULER.iter().any(|pattern| text::matches(pattern, name))
        };
        let in_scheduler: Vec<_> = profile.frames().map(is_scheduler).collect();
        let tasks = profile.distinct_tasks();
        let has = |key| by.is_empty() || by.contains(&key);
        let group = |sleep: &Sleep| {
            let leaf = profile.function_at(sleep.location).into();
            let callers = profile.callers(sleep.stack).map(Frame::from);
            let stack: Vec<_> = [leaf]
                .into_iter()
                .chain(callers)
                .chain(profile.mark(leaf, sleep.stack))
                .collect();
            let outside = stack.iter().find(|frame| !in_scheduler[frame.index()]);
            let symbol = *outside.unwrap_or(&leaf);
            Group {
                task: has(Key::Process).then_some(tasks[sleep.task as usize]),
                image: (has(Key::Image) || has(Key::Symbol)).then(|| profile.frame_image(symbol)),
                symbol: has(Key::Symbol).then_some(symbol),
                stack: if by.is_empty() { stack } else { Vec::new() },
            }
        };

        let filter = Filter::new(profile, options);
        let mut lines = FxHashMap::<Group, Cost>::default();
        for sleep in &profile.capture.sleeps {
            if filter.keeps_stack(profile, sleep.location, sleep.stack) {
                *lines.entry(group(sleep)).or_default() += sleep.into();
            }
        }
        let columns = Columns::new(profile, measure);
        let mut lines = Vec::from_iter(lines);
        lines.retain(|&(_, cost)| columns.percent(cost) >= options.threshold);
        lines.sort_unstable_by(|a, b| {
            (Reverse(measure.of(a.1)), &a.0).cmp(&(Reverse(measure.of(b.1)), &b.0))
        });
        Ok(Self { columns, by, lines })
    }

    fn row(&self, group: Group, cost: Cost, process_width: usize) -> Row<'p> {
        let profile = self.columns.profile;
        let has = |key| self.by.is_empty() || self.by.contains(&key);
        let mut row = self
            .columns
            .cost(cost)
            .data("samples", Value::Count(cost.count));
        if has(Key::Process) {
            let task = group.task.unwrap_or(0);
            let pid = profile.pid(task);
            let name = profile.task_name(task);
            row = row
                .shown(
                    "pid",
                    "pid",
                    7,
                    pid.map_or(Value::Null, |pid| Value::Count(pid.into())),
                )
                .shown(
                    "process",
                    "process",
                    process_width,
                    Value::Text(name.into()),
                );
        }
        if has(Key::Symbol) {
            row = self
                .columns
                .frame(row, group.symbol.unwrap_or(Frame::NO_STACK), 0);
        } else if has(Key::Image) {
            let image = profile.image_label(group.image.unwrap_or(ImageId::UNKNOWN));
            row = row.shown("image", "image", 0, Value::Text(image.into()));
        }
        if self.by.is_empty() {
            row = row.data("stack", Value::Stack(profile, group.stack));
        }
        row
    }

    pub fn write(mut self, out: &mut impl Write, format: Format) -> io::Result<()> {
        let profile = self.columns.profile;
        let names = profile.capture.tasks.iter().map(|task| task.name.len());
        let width = names.max().unwrap_or(0).clamp("[unknown]".len(), 16);
        let lines = std::mem::take(&mut self.lines).into_iter();
        let rows = lines.map(|(group, cost)| self.row(group, cost, width));
        let model = self.row(Group::default(), Cost::default(), width);
        sheet::write(out, format, profile, model, rows)
    }
}
