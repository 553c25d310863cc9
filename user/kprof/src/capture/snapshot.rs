// SPDX-License-Identifier: MIT OR Apache-2.0
//! Turns the module's snapshot into a capture that has no symbols yet.

use super::*;
use crate::abi::*;
use crate::device::{Error, Snapshot};
use crate::text;
use rustc_hash::FxHashMap;

/// Translates the module's image ids, which can have holes, into a capture's.
pub(crate) struct ImageIds(FxHashMap<u32, ImageId>);

impl ImageIds {
    pub(crate) fn new(snapshot: &Snapshot) -> Result<Self, Error> {
        let fixed = [
            (KPROF_IMAGE_VMLINUX, ImageId::VMLINUX),
            (KPROF_IMAGE_BPF, ImageId::BPF),
            (KPROF_IMAGE_FTRACE, ImageId::FTRACE),
        ];
        let modules = snapshot.entries::<kprof_image>(KPROF_SECTION_IMAGES)?;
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
        let mut capture = Self {
            run: Some(status.run.ok_or(Error::Idle)?),
            ..Self::default()
        };
        capture.machine.step = status.step;
        let kernel = capture.image_mut(ImageId::VMLINUX);
        kernel.runtime_base = status.text_start;
        kernel.text_size = status.text_size as u32;

        let cpus = snapshot.entries::<kprof_cpu>(KPROF_SECTION_CPUS)?;
        capture.cpus.extend(cpus.map(|cpu| Cpu {
            id: cpu.id,
            books: Books::from_abi(&cpu.books),
        }));
        let images = snapshot.entries::<kprof_image>(KPROF_SECTION_IMAGES)?;
        capture.images.extend(images.map(|image| {
            Image {
                build_id: (image.build_id.get(..image.build_id_len as usize))
                    .filter(|id| !id.is_empty())
                    .map(text::hex),
                runtime_base: image.text_start,
                text_size: image.text_size,
                init_size: image.init_size,
                ..Image::new(ImageKind::Module, text::from_field(&image.name))
            }
        }));
        let tasks = snapshot.entries::<kprof_task>(KPROF_SECTION_TASKS)?;
        capture.tasks.extend(tasks.skip(1).map(|task| Task {
            pid: task.pid,
            local_pid: task.local_pid,
            name: text::from_field(&task.name),
        }));
        let stacks = snapshot.entries::<kprof_stack>(KPROF_SECTION_STACKS)?;
        capture.stacks.extend(stacks.skip(1).map(|stack| Stack {
            first_frame: stack.first_frame,
            depth: stack.depth,
            end: StackEnd::from_number(stack.end),
        }));
        let frames = snapshot.entries::<u64>(KPROF_SECTION_FRAMES)?;
        capture.frames.extend(frames.map(|f| ids.location(f)));
        let rows = snapshot.entries::<kprof_row>(KPROF_SECTION_ROWS)?;
        capture.rows.extend(rows.map(|row| Row {
            location: ids.location(row.location),
            stack: row.stack,
            task: row.task,
            cpu: row.cpu,
            context: Context(row.context),
            event: row.event,
            slice: row.slice,
            weight: row.weight,
            interrupts: row.interrupts,
        }));
        let arcs = snapshot.entries::<kprof_arc>(KPROF_SECTION_ARCS)?;
        capture.arcs.extend(arcs.map(|arc| Arc {
            caller: ids.location(arc.caller),
            callee: ids.location(arc.callee),
            calls: arc.calls,
        }));
        let sleeps = snapshot.entries::<kprof_sleep>(KPROF_SECTION_SLEEPS)?;
        capture.sleeps.extend(sleeps.map(|sleep| Sleep {
            location: ids.location(sleep.location),
            stack: sleep.stack,
            task: sleep.task,
            count: sleep.count,
            asleep_ns: sleep.asleep_ns,
            waiting_ns: sleep.waiting_ns,
        }));
        capture.check().map_err(Error::Unreadable)?;
        Ok(capture)
    }
}
