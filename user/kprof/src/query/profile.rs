// SPDX-License-Identifier: MIT OR Apache-2.0
//! Gives every location of a capture the function that views count it under.

use crate::model::{
    Capture, Dimension, Doubt, ImageId, ImageKind, Location, Row, StackId, Symbol, Task, TaskId,
};
use crate::symbols::debug::Lines;
use crate::util::Column;
use rustc_hash::FxHashMap;

/// Stands for a name that was not kept, or could not be found.
pub(super) const UNKNOWN: &str = "[unknown]";

/// An index into [`Profile::functions`]. Ids rise with the image and the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// Why a location has no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// No image claims the address.
    NoImage,
    /// A histogram's count of the samples that its bins do not cover.
    OutsideText,
    /// The image's symbols could not be read; its `symbol_error` says why.
    NoSymbols,
    /// The address is in a gap between the image's functions, or past the last.
    NoFunction,
    /// The address was cold when the totals were full.
    Folded,
    /// A user-mode address that cannot be tied to one file.
    Doubt(Doubt),
}

impl Unknown {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoImage => "in no known image",
            Self::OutsideText => "outside the core kernel's text",
            Self::NoSymbols => "no symbols for this image",
            Self::NoFunction => "in no known function",
            Self::Folded => "cold code, folded away to make room",
            Self::Doubt(doubt) => doubt.reason(),
        }
    }
}

/// What a [`Function`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin<'c> {
    Symbol(&'c Symbol),
    /// All of a process's user-mode time that has no file.
    Process(TaskId),
    /// All of an image's locations that have no name.
    Unknown(Unknown),
}

/// What one line of a flat report counts.
#[derive(Clone, Debug)]
pub struct Function<'c> {
    pub image: ImageId,
    /// Unique in its image: namesakes end in `@` and their offset. `[unknown]` if it has none.
    /// It can hold any character, so each output escapes it in its own way.
    pub name: String,
    pub origin: Origin<'c>,
}

impl<'c> Function<'c> {
    pub fn symbol(&self) -> Option<&'c Symbol> {
        match self.origin {
            Origin::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    pub fn unknown(&self) -> Option<Unknown> {
        match self.origin {
            Origin::Unknown(why) => Some(why),
            _ => None,
        }
    }
}

/// A capture with its names worked out. Each lookup takes constant time.
pub struct Profile<'c> {
    pub capture: &'c Capture,
    /// Empty unless the caller has read them.
    pub lines: Lines,
    functions: Vec<Function<'c>>,
    by_location: FxHashMap<Location, FunctionId>,
    /// The function of each of the capture's frames, which spares views a search for each.
    by_frame: Column,
    /// What stands for each task's user-mode time that has no file.
    by_task: FxHashMap<TaskId, FunctionId>,
    image_labels: Vec<String>,
}

impl<'c> Profile<'c> {
    /// Names a capture's locations, demangling Rust's and C++'s symbols.
    pub fn new(capture: &'c Capture) -> Self {
        Self::with_demangling(capture, true)
    }

    pub fn with_demangling(capture: &'c Capture, demangle: bool) -> Self {
        let mut profile = Self {
            capture,
            lines: Lines::default(),
            functions: Vec::new(),
            by_location: FxHashMap::default(),
            by_frame: Column::default(),
            by_task: FxHashMap::default(),
            image_labels: image_labels(capture),
        };
        let mut first_ids = Vec::new();
        for (id, image) in (0..).map(ImageId).zip(&capture.images) {
            first_ids.push(profile.functions.len());
            let names = unique_names(&image.symbols, demangle);
            for (symbol, name) in image.symbols.iter().zip(names) {
                profile.add(id, name, Origin::Symbol(symbol));
            }
            let why = match image.kind {
                ImageKind::Unknown if capture.run.is_none() => Unknown::OutsideText,
                ImageKind::Unknown | ImageKind::User => Unknown::NoImage,
                ImageKind::Folded => Unknown::Folded,
                _ if image.symbol_error.is_some() => Unknown::NoSymbols,
                _ => Unknown::NoFunction,
            };
            let why = image.doubt.map_or(why, Unknown::Doubt);
            profile.add(id, UNKNOWN.into(), Origin::Unknown(why));
        }
        let mut function_at = |location: Location| {
            *profile.by_location.entry(location).or_insert_with(|| {
                let image = capture.image(location.image());
                let index = image
                    .symbol_at(location.offset())
                    .unwrap_or(image.symbols.len());
                FunctionId((first_ids[location.image().0 as usize] + index) as u32)
            })
        };
        capture
            .row_locations()
            .chain([Location::NONE])
            .for_each(|at| _ = function_at(at));
        let mut by_frame = Column::with_room(capture.frames.len(), profile.functions.len() as u64);
        by_frame.extend(
            capture
                .frames
                .iter()
                .map(|&frame| function_at(frame).0.into()),
        );
        profile.by_frame = by_frame;
        if profile
            .by_location
            .keys()
            .any(|at| at.image() == ImageId::USER)
        {
            profile.add_processes();
        }
        profile
    }

    fn add_processes(&mut self) {
        let mut by_label = FxHashMap::default();
        let tables = self
            .capture
            .all_tables()
            .filter(|table| table.has(Dimension::Task));
        let rows = tables.flat_map(|table| (0..table.len()).map(|at| table.keys_at(at)));
        for row in rows.filter(is_process) {
            if !self.by_task.contains_key(&row.task) {
                let id = *by_label
                    .entry(self.process_label(row.task))
                    .or_insert_with_key(|label| {
                        self.add(ImageId::USER, label.clone(), Origin::Process(row.task))
                    });
                self.by_task.insert(row.task, id);
            }
        }
    }

    fn add(&mut self, image: ImageId, name: String, origin: Origin<'c>) -> FunctionId {
        self.functions.push(Function {
            image,
            name,
            origin,
        });
        FunctionId(self.functions.len() as u32 - 1)
    }

    /// Every symbol of the capture and each image's `[unknown]`, whether or not it has counts,
    /// then the processes with user-mode samples.
    pub fn functions(&self) -> &[Function<'c>] {
        &self.functions
    }

    pub fn function(&self, id: FunctionId) -> &Function<'c> {
        &self.functions[id.0 as usize]
    }

    /// The function of a frame or of a caller. For a row's own, use [`Profile::leaf`].
    ///
    /// # Panics
    ///
    /// If the location is not one of the capture's.
    #[inline]
    pub fn function_at(&self, location: Location) -> FunctionId {
        self.by_location[&location]
    }

    /// The function that a row's location is in.
    #[inline(always)]
    pub fn leaf(&self, row: &Row) -> FunctionId {
        if is_process(row) {
            self.by_task[&row.task]
        } else {
            self.function_at(row.location)
        }
    }

    /// The function of one of the capture's frames.
    #[inline]
    pub(super) fn function_of_frame(&self, index: usize) -> FunctionId {
        FunctionId(self.by_frame.get(index) as u32)
    }

    /// The functions of a stack's frames, innermost first.
    pub fn callers(&self, stack: StackId) -> impl DoubleEndedIterator<Item = FunctionId> + Clone {
        self.capture
            .stack(stack)
            .frames()
            .map(|index| self.function_of_frame(index))
    }

    /// Every function that a row holds, with the place in it: its own, and then its callers.
    pub fn functions_of(
        &self,
        row: &Row,
    ) -> impl Iterator<Item = (FunctionId, Location)> + use<'_, 'c> {
        let frames = self.capture.stack(row.stack).frames();
        let callers =
            frames.map(|index| (self.function_of_frame(index), self.capture.frames[index]));
        let counted =
            (row.caller != Location::NONE).then(|| (self.function_at(row.caller), row.caller));
        std::iter::once((self.leaf(row), row.location))
            .chain(callers)
            .chain(counted)
    }

    /// An image's name, with `@` and the start of its build ID if another image has that name.
    pub fn image_label(&self, image: ImageId) -> &str {
        &self.image_labels[image.0 as usize]
    }

    /// A process's id, if it was kept.
    pub fn pid(&self, task: TaskId) -> Option<u32> {
        let process = self.capture.task(task);
        self.shown_id(process.pid, process.local_pid)
            .filter(|_| task != TaskId::NONE)
    }

    /// A thread's id, if it was kept.
    pub fn tid(&self, task: TaskId) -> Option<u32> {
        let thread = self.capture.task(task).thread.as_ref()?;
        self.shown_id(thread.tid, thread.local_tid)
    }

    /// An id as the user who started the run saw it. A sum of runs has none, nor has a folded task.
    fn shown_id(&self, global: u32, local: u32) -> Option<u32> {
        let is_sum = self
            .capture
            .run
            .as_ref()
            .is_some_and(|run| run.merged.is_some());
        (!is_sum && global != Task::FOLDED_ID).then_some(if local == 0 { global } else { local })
    }

    pub fn process_name(&self, task: TaskId) -> &'c str {
        match task {
            TaskId::NONE => UNKNOWN,
            _ => &self.capture.task(task).name,
        }
    }

    pub fn thread_name(&self, task: TaskId) -> &'c str {
        let thread = self.capture.task(task).thread.as_ref();
        thread.map_or(UNKNOWN, |thread| &thread.name)
    }

    pub fn cgroup(&self, task: TaskId) -> &'c str {
        match self.capture.task(task).cgroup {
            0 => UNKNOWN,
            index => &self.capture.cgroups[index as usize],
        }
    }

    /// A process as `name[pid]`.
    pub fn process_label(&self, task: TaskId) -> String {
        with_id(self.process_name(task), self.pid(task))
    }

    /// A thread as `name[tid]`.
    pub fn thread_label(&self, task: TaskId) -> String {
        with_id(self.thread_name(task), self.tid(task))
    }
}

fn with_id(name: &str, id: Option<u32>) -> String {
    id.map_or_else(|| name.into(), |id| format!("{name}[{id}]"))
}

fn is_process(row: &Row) -> bool {
    row.location.image() == ImageId::USER && row.task != TaskId::NONE
}

/// For each name, whether another is the same.
fn repeated<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<bool> {
    let mut uses = FxHashMap::<&str, usize>::default();
    for name in names.clone() {
        *uses.entry(name).or_default() += 1;
    }
    names.map(|name| uses[name] > 1).collect()
}

fn unique_names(symbols: &[Symbol], demangle: bool) -> Vec<String> {
    let display = |symbol: &Symbol| {
        if demangle {
            crate::util::demangle(&symbol.name).into()
        } else {
            symbol.name.clone()
        }
    };
    let mut names: Vec<_> = symbols.iter().map(display).collect();
    let repeats = repeated(names.iter().map(String::as_str));
    for ((name, symbol), repeats) in names.iter_mut().zip(symbols).zip(repeats) {
        if repeats {
            *name = format!("{name}@{:#x}", symbol.offset);
        }
    }
    names
}

fn image_labels(capture: &Capture) -> Vec<String> {
    let repeats = repeated(capture.images.iter().map(|image| image.name.as_str()));
    let labels = capture.images.iter().zip(repeats).enumerate();
    labels
        .map(|(index, (image, repeats))| match &image.build_id {
            _ if !repeats => image.name.clone(),
            Some(build_id) => format!("{}@{build_id:.8}", image.name),
            None => format!("{}@{index}", image.name),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Builder, Mode};

    #[test]
    fn names_leaves_callers_gaps_and_processes() {
        let mut builder = Builder::new(Mode::Backtrace);
        builder.sample(&["a", "b+255", "m:_RNvCs1_3foo3bar"], 1);
        builder.sample(&["b+256"], 1);
        builder.task(7, "cat");
        builder.sample(&[], 1).location = Location::user(0);
        let capture = builder.finish();
        assert_eq!(capture.check(), Ok(()));

        let profile = Profile::new(&capture);
        let leaf = |row: usize| profile.function(profile.leaf(&capture.tables[0].row(row)));
        assert_eq!(leaf(0).name, "foo::bar");
        assert_eq!(profile.image_label(leaf(0).image), "m");
        let callers = profile.callers(capture.tables[0].row(0).stack);
        assert!(callers.map(|id| &profile.function(id).name).eq(["b", "a"]));
        assert_eq!(leaf(1).unknown(), Some(Unknown::NoFunction));
        assert_eq!((leaf(2).image, &*leaf(2).name), (ImageId::USER, "cat[7]"));
    }
}
