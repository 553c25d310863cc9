// SPDX-License-Identifier: MIT OR Apache-2.0
//! Turns the module's snapshot into a capture that has no symbols yet.

use super::error::Error;
use super::snapshot::Snapshot;
use crate::abi::{
    self, kprof_arc, kprof_cpu, kprof_image, kprof_row, kprof_sleep, kprof_stack, kprof_task,
};
use crate::model::{
    Books, Capture, Context, Cpu, Image, ImageId, ImageKind, Location, Metric, Probe, Row, Stack,
    StackEnd, StackId, Table, Task, TaskId, Thread, Values,
};
use crate::util::text;
use rustc_hash::FxHashMap;

/// Translates the module's image ids, which can have holes, into a capture's.
pub(crate) struct ImageIds(FxHashMap<u32, ImageId>);

impl ImageIds {
    pub(crate) fn new(snapshot: &Snapshot) -> Result<Self, Error> {
        let fixed = [
            (abi::KPROF_IMAGE_VMLINUX, ImageId::VMLINUX),
            (abi::KPROF_IMAGE_BPF, ImageId::BPF),
            (abi::KPROF_IMAGE_FTRACE, ImageId::FTRACE),
        ];
        let modules = snapshot.entries::<kprof_image>(abi::KPROF_SECTION_IMAGES)?;
        let ids = (Image::fixed().len() as u32..).map(ImageId);
        let modules = modules.map(|image| image.id).zip(ids);
        Ok(Self(modules.chain(fixed).collect()))
    }

    pub(crate) fn location(&self, location: u64) -> Location {
        if Location(location).user_address().is_some() {
            return Location(location);
        }
        let image = self.0.get(&((location >> 32) as u32));
        Location::new(image.copied().unwrap_or(ImageId::UNKNOWN), location as u32)
    }
}

impl Capture {
    /// Rows, stacks and tasks keep the snapshot's indexes.
    pub fn from_snapshot(snapshot: &Snapshot) -> Result<Self, Error> {
        let status = snapshot.status()?;
        let ids = ImageIds::new(snapshot)?;
        let run = status.run.ok_or(Error::Idle)?;
        let mut capture = Self::default();
        capture.machine.step = status.step;
        let kernel = capture.image_mut(ImageId::VMLINUX);
        kernel.runtime_base = status.text_start;
        kernel.text_size = status.text_size as u32;

        let cpus = snapshot.entries::<kprof_cpu>(abi::KPROF_SECTION_CPUS)?;
        capture.cpus.extend(cpus.map(|cpu| Cpu {
            id: cpu.id,
            books: Books::from_abi(&cpu.books),
        }));
        let images = snapshot.entries::<kprof_image>(abi::KPROF_SECTION_IMAGES)?;
        capture.images.extend(images.map(|image| {
            Image {
                build_id: image
                    .build_id
                    .get(..image.build_id_len as usize)
                    .filter(|id| !id.is_empty())
                    .map(text::hex),
                runtime_base: image.text_start,
                text_size: image.text_size,
                init_size: image.init_size,
                ..Image::new(ImageKind::Module, text::from_field(&image.name))
            }
        }));
        let tasks = snapshot.entries::<kprof_task>(abi::KPROF_SECTION_TASKS)?;
        capture.tasks.extend(tasks.skip(1).map(|task| Task {
            pid: task.pid,
            local_pid: task.local_pid,
            name: text::from_field(&task.name),
            thread: Thread::if_kept(Thread {
                tid: task.tid,
                local_tid: task.local_tid,
                name: text::from_field(&task.thread_name),
            }),
            cgroup: task.cgroup,
        }));
        let cgroups = snapshot.cgroups()?.into_iter().skip(1);
        capture.cgroups.extend(cgroups.map(|(_, path)| path));
        let stacks = snapshot.entries::<kprof_stack>(abi::KPROF_SECTION_STACKS)?;
        capture.stacks.extend(stacks.skip(1).map(|stack| Stack {
            first_frame: stack.first_frame,
            depth: stack.depth,
            end: StackEnd::from_number(stack.end),
        }));
        let frames = snapshot.entries::<u64>(abi::KPROF_SECTION_FRAMES)?;
        capture.frames.extend(frames.map(|f| ids.location(f)));
        for probe in run.settings.probes() {
            capture.tables.push(read_table(snapshot, &ids, probe)?);
        }
        capture.run = Some(run);
        capture.check().map_err(Error::Unreadable)?;
        Ok(capture)
    }
}

fn read_table(snapshot: &Snapshot, ids: &ImageIds, probe: Probe) -> Result<Table, Error> {
    let sample = |row: kprof_row| Row {
        location: ids.location(row.location),
        stack: StackId(row.stack),
        task: TaskId(row.task),
        cpu: row.cpu,
        context: Context(row.context),
        event: row.event,
        slice: row.slice,
        values: [
            (Metric::Samples, row.weight),
            (Metric::Interrupts, row.interrupts),
        ]
        .into(),
        ..Row::default()
    };
    let arc = |arc: kprof_arc| Row {
        location: ids.location(arc.callee),
        caller: ids.location(arc.caller),
        values: [(Metric::Calls, arc.calls)].into(),
        ..Row::default()
    };
    let sleep = |sleep: kprof_sleep| Row {
        location: ids.location(sleep.location),
        stack: StackId(sleep.stack),
        task: TaskId(sleep.task),
        values: Values::from([
            (Metric::Switches, sleep.count),
            (Metric::AsleepNs, sleep.asleep_ns),
            (Metric::WaitingNs, sleep.waiting_ns),
        ]),
        ..Row::default()
    };
    let table = probe.table();
    Ok(match probe {
        Probe::Samples { .. } => {
            table.with_rows(snapshot.entries(abi::KPROF_SECTION_ROWS)?.map(sample))
        }
        Probe::Calls { .. } => table.with_rows(snapshot.entries(abi::KPROF_SECTION_ARCS)?.map(arc)),
        Probe::Sleeps => table.with_rows(snapshot.entries(abi::KPROF_SECTION_SLEEPS)?.map(sleep)),
    })
}
