// SPDX-License-Identifier: MIT OR Apache-2.0
//! Gives every location of a capture the function that views count it under.

mod calls;
mod stacks;
mod tree;

pub use stacks::{Cost, Edge, Frame, Measure, Share, StackEnds, Stacks, WrongMode, has_stacks};
pub use tree::{Direction, Node, Tree};

use crate::capture::{Capture, Doubt, ImageId, ImageKind, Location, Row, Symbol};
use crate::debug::Lines;
use rustc_hash::FxHashMap;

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
            Self::Doubt(doubt) => doubt.reason(),
        }
    }
}

/// What a [`Function`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin<'c> {
    Symbol(&'c Symbol),
    /// All of a process's user-mode time that has no file, by its index in the tasks.
    Process(u32),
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
    by_process: FxHashMap<String, FunctionId>,
    image_labels: Vec<String>,
}

impl<'c> Profile<'c> {
    /// Names a capture's locations, demangling Rust symbols.
    pub fn new(capture: &'c Capture) -> Self {
        Self::with_demangling(capture, true)
    }

    pub fn with_demangling(capture: &'c Capture, demangle: bool) -> Self {
        let mut profile = Self {
            capture,
            lines: Lines::default(),
            functions: Vec::new(),
            by_location: FxHashMap::default(),
            by_process: FxHashMap::default(),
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
                _ if image.symbol_error.is_some() => Unknown::NoSymbols,
                _ => Unknown::NoFunction,
            };
            let why = image.doubt.map_or(why, Unknown::Doubt);
            profile.add(id, "[unknown]".into(), Origin::Unknown(why));
        }
        for location in capture.locations() {
            profile.by_location.entry(location).or_insert_with(|| {
                let image = capture.image(location.image());
                let index = (image.symbol_at(location.offset())).unwrap_or(image.symbols.len());
                FunctionId((first_ids[location.image().0 as usize] + index) as u32)
            });
        }
        for row in capture.rows.iter().filter(|row| is_process(row)) {
            let label = profile.task_label(row.task);
            if !profile.by_process.contains_key(&label) {
                let id = profile.add(ImageId::USER, label.clone(), Origin::Process(row.task));
                profile.by_process.insert(label, id);
            }
        }
        profile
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

    /// The function of a frame, an arc's end or a sleep. For a row, use [`Profile::leaf`].
    ///
    /// # Panics
    ///
    /// If the location is not one of the capture's.
    pub fn function_at(&self, location: Location) -> FunctionId {
        self.by_location[&location]
    }

    /// The function that a row's samples fell in.
    pub fn leaf(&self, row: &Row) -> FunctionId {
        if is_process(row) {
            self.by_process[&self.task_label(row.task)]
        } else {
            self.function_at(row.location)
        }
    }

    /// The functions of a stack's frames, innermost first.
    pub fn callers(&self, stack: u32) -> impl DoubleEndedIterator<Item = FunctionId> {
        (self.capture.callers(stack).iter()).map(|&frame| self.function_at(frame))
    }

    /// An image's name, with `@` and the start of its build ID if another image has that name.
    pub fn image_label(&self, image: ImageId) -> &str {
        &self.image_labels[image.0 as usize]
    }

    /// A process's id as the user who started the run saw it, if it was kept. A sum of runs has none.
    pub fn pid(&self, task: u32) -> Option<u32> {
        let entry = &self.capture.tasks[task as usize];
        let is_sum = (self.capture.run.as_ref()).is_some_and(|run| run.merged.is_some());
        (task != 0 && !is_sum).then_some(match entry.local_pid {
            0 => entry.pid,
            local => local,
        })
    }

    /// For each task, the first that prints alike: those are one process.
    pub fn distinct_tasks(&self) -> Vec<u32> {
        let mut first_tasks = FxHashMap::default();
        (0..self.capture.tasks.len() as u32)
            .map(|task| *first_tasks.entry(self.task_label(task)).or_insert(task))
            .collect()
    }

    pub fn task_name(&self, task: u32) -> &'c str {
        match task {
            0 => "[unknown]",
            _ => &self.capture.tasks[task as usize].name,
        }
    }

    /// A process as `name[pid]`.
    pub fn task_label(&self, task: u32) -> String {
        let name = self.task_name(task);
        match self.pid(task) {
            Some(pid) => format!("{name}[{pid}]"),
            None => name.into(),
        }
    }
}

fn is_process(row: &Row) -> bool {
    row.location.image() == ImageId::USER && row.task != 0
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
    let display = |symbol: &Symbol| match rustc_demangle::try_demangle(&symbol.name) {
        Ok(name) if demangle => format!("{name:#}"),
        _ => symbol.name.clone(),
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
    use crate::capture::{Builder, Mode};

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
        let leaf = |row: usize| profile.function(profile.leaf(&capture.rows[row]));
        assert_eq!(leaf(0).name, "foo::bar");
        assert_eq!(profile.image_label(leaf(0).image), "m");
        let callers = profile.callers(capture.rows[0].stack);
        assert!(callers.map(|id| &profile.function(id).name).eq(["b", "a"]));
        assert_eq!(leaf(1).unknown(), Some(Unknown::NoFunction));
        assert_eq!((leaf(2).image, &*leaf(2).name), (ImageId::USER, "cat[7]"));
    }
}
