// SPDX-License-Identifier: MIT OR Apache-2.0
//! Everything that one run measured, in a form that needs no other file to be read.

mod builder;
mod columns;
pub mod file;
pub mod histogram;
mod image;
mod output;
mod sections;
mod since;
mod snapshot;

pub use crate::device::{Books, Event, EventKind, Merged, Mode, Run, Settings, Source};
#[doc(hidden)]
pub use builder::Builder;
pub use image::{Doubt, Image, ImageId, ImageKind, Location, Symbol};
pub use output::Output;
pub(crate) use snapshot::ImageIds;

use serde::{Deserialize, Serialize};

/// The most callers that a stack can have.
pub const MAX_DEPTH: usize = crate::abi::KPROF_MAX_DEPTH as usize;

/// One run's counts, settings and names.
///
/// A capture from the device or from a file has passed [`Capture::check`], so later stages index
/// its tables and add up its counts without checks of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    /// `None` for a bare histogram, which tells nothing of its run, CPUs, tasks or contexts.
    pub run: Option<Run>,
    pub machine: Machine,
    pub cpus: Vec<Cpu>,
    /// Indexed by [`ImageId`], starting with the images that have a fixed id.
    pub images: Vec<Image>,
    /// Entry 0 stands for a task that was not kept.
    pub tasks: Vec<Task>,
    /// Entry 0 stands for no stack.
    pub stacks: Vec<Stack>,
    /// The callers of all stacks; see [`Capture::callers`].
    pub frames: Vec<Location>,
    pub rows: Vec<Row>,
    pub arcs: Vec<Arc>,
    pub sleeps: Vec<Sleep>,
}

/// Where a capture was made. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub hostname: String,
    pub kernel_release: String,
    pub module_version: String,
    pub tsc_khz: u32,
    /// Bytes a bin of the /proc/profile view.
    pub step: u32,
}

/// One CPU's part of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cpu {
    pub id: u32,
    pub books: Books,
}

/// A process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// In the initial PID namespace.
    pub pid: u32,
    /// In the namespace that started the run; 0 if outside it.
    pub local_pid: u32,
    pub name: String,
}

/// A range of [`Capture::frames`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    pub first_frame: u32,
    pub depth: u16,
    pub end: StackEnd,
}

/// Why a stack's walk ended. The numbers are those of the ABI and of capture files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum StackEnd {
    /// No stack was kept.
    #[default]
    None = 0,
    Root = 1,
    TooDeep = 2,
    Broken = 3,
}

impl StackEnd {
    /// A reason that a later module adds counts as a walk that did not reach the root.
    pub fn from_number(number: u8) -> Self {
        match number {
            0 => Self::None,
            1 => Self::Root,
            2 => Self::TooDeep,
            _ => Self::Broken,
        }
    }
}

/// What the CPU was doing. The numbers are those of the ABI and of capture files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context(pub u8);

impl Context {
    pub const TASK: Self = Self(0);
    pub const SOFTIRQ: Self = Self(1);

    /// The same context with interrupts off.
    pub const fn irqs_off(self) -> Self {
        Self(self.0 | 4)
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            0 => "task",
            1 => "softirq",
            2 => "hardirq",
            3 | 7 => "user",
            4 => "task/irqs-off",
            5 => "softirq/irqs-off",
            6 => "hardirq/irqs-off",
            _ => "[unknown]",
        }
    }
}

/// The samples that have all of these fields in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row {
    pub location: Location,
    pub stack: u32,
    pub task: u32,
    pub cpu: u16,
    pub context: Context,
    /// Index into the settings' events.
    pub event: u8,
    /// Of time; 0 is the whole run.
    pub slice: u32,
    /// In units of the period.
    pub weight: u64,
    /// How many there really were.
    pub interrupts: u64,
}

/// Calls from one place to one function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arc {
    /// Inside the call instruction; [`Location::NONE`] in `call-count` mode.
    pub caller: Location,
    /// Inside the function.
    pub callee: Location,
    pub calls: u64,
}

/// Times that a task left the CPU at one stack and has since come back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sleep {
    pub location: Location,
    pub stack: u32,
    pub task: u32,
    pub count: u64,
    /// Until it was woken; 0 when it was preempted.
    pub asleep_ns: u64,
    /// From then until it ran.
    pub waiting_ns: u64,
}

impl Default for Capture {
    fn default() -> Self {
        Self {
            run: None,
            machine: Machine::default(),
            cpus: Vec::new(),
            images: Image::fixed(),
            tasks: vec![Task::default()],
            stacks: vec![Stack::default()],
            frames: Vec::new(),
            rows: Vec::new(),
            arcs: Vec::new(),
            sleeps: Vec::new(),
        }
    }
}

impl Capture {
    pub fn image(&self, id: ImageId) -> &Image {
        &self.images[id.0 as usize]
    }

    pub fn image_mut(&mut self, id: ImageId) -> &mut Image {
        &mut self.images[id.0 as usize]
    }

    pub fn add_image(&mut self, image: Image) -> ImageId {
        self.images.push(image);
        ImageId(self.images.len() as u32 - 1)
    }

    /// A stack's frames, innermost first, without the location of the row or sleep that has it.
    /// Each lies inside the instruction that called, so it is looked up as it is.
    pub fn callers(&self, stack: u32) -> &[Location] {
        let stack = self.stacks[stack as usize];
        &self.frames[stack.first_frame as usize..][..stack.depth.into()]
    }

    /// Every location in the capture, with repeats.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        (self.rows.iter().map(|row| row.location))
            .chain(self.frames.iter().copied())
            .chain(self.arcs.iter().flat_map(|arc| [arc.caller, arc.callee]))
            .chain(self.sleeps.iter().map(|sleep| sleep.location))
    }

    /// Every location in the capture, once and in order.
    pub fn distinct_locations(&self) -> Vec<Location> {
        let distinct: rustc_hash::FxHashSet<_> = self.locations().collect();
        let mut sorted = Vec::from_iter(distinct);
        sorted.sort_unstable();
        sorted
    }

    /// The sum of the rows' weights.
    pub fn samples(&self) -> u64 {
        self.rows.iter().map(|row| row.weight).sum()
    }

    /// The run's mode; `pc` for a bare histogram.
    pub fn mode(&self) -> Mode {
        self.run.as_ref().map_or(Mode::Pc, |run| run.settings.mode)
    }

    /// Checks that every index is in range and that no column's sum overflows.
    pub fn check(&self) -> Result<(), &'static str> {
        fn sums(mut counts: impl Iterator<Item = u64>) -> bool {
            counts.try_fold(0, u64::checked_add).is_some()
        }
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let refers = |stack: u32, task: u32| {
            (stack as usize) < self.stacks.len() && (task as usize) < self.tasks.len()
        };
        let kinds = self.images.iter().map(|image| image.kind);
        let fixed = Image::fixed();
        require(
            kinds.take(fixed.len()).eq(fixed.iter().map(|i| i.kind))
                && !self.tasks.is_empty()
                && self.stacks.first() == Some(&Stack::default()),
            "a table lacks its fixed entries",
        )?;
        require(
            self.images.iter().all(Image::symbols_are_in_order),
            "symbols overlap",
        )?;
        require(
            self.stacks
                .iter()
                .all(|s| usize::from(s.depth) <= MAX_DEPTH),
            "a stack is deeper than the limit of 127 frames",
        )?;
        require(
            (self.stacks.iter())
                .all(|s| s.first_frame as usize + usize::from(s.depth) <= self.frames.len()),
            "a stack's frames are missing",
        )?;
        require(
            (self.locations()).all(|place| (place.image().0 as usize) < self.images.len()),
            "an image is missing",
        )?;
        require(
            self.rows.iter().all(|row| refers(row.stack, row.task))
                && self.sleeps.iter().all(|s| refers(s.stack, s.task)),
            "a stack or a task is missing",
        )?;
        require(
            sums(self.rows.iter().map(|row| row.weight))
                && sums(self.rows.iter().map(|row| row.interrupts))
                && sums(self.arcs.iter().map(|arc| arc.calls))
                && sums((self.sleeps.iter().map(|sleep| sleep.count)).chain([self.samples()]))
                && sums(self.sleeps.iter().flat_map(|s| [s.asleep_ns, s.waiting_ns])),
            "the counts add up to more than 64 bits",
        )
    }
}
