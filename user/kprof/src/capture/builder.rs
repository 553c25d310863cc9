// SPDX-License-Identifier: MIT OR Apache-2.0
//! Makes captures from names, for tests and benchmarks.

use super::*;
use rustc_hash::FxHashMap;

/// Builds a capture of a one-second `direct` run whose books balance.
///
/// A place is written `[IMAGE:]FUNCTION[+OFFSET]`, with a decimal offset. The image is `vmlinux`
/// unless given. Each function is made on first use, [`Builder::FUNCTION_SIZE`] bytes long. A
/// chain of places starts at the root and ends at the leaf.
///
/// ```
/// use kprof::capture::{Builder, Context, Mode};
///
/// let mut builder = Builder::new(Mode::Backtrace);
/// builder.sample(&["ksys_read", "vfs_read+8", "ext4:ext4_file_read_iter"], 30);
/// builder.task(42, "cat");
/// builder.sample(&["net_rx_action"], 5).context = Context::SOFTIRQ;
/// assert_eq!(builder.finish().samples(), 35);
/// ```
pub struct Builder {
    capture: Capture,
    mode: Mode,
    task: u32,
    functions: FxHashMap<String, Location>,
    stacks: FxHashMap<Vec<Location>, u32>,
}

impl Builder {
    pub const FUNCTION_SIZE: u32 = 256;

    pub fn new(mode: Mode) -> Self {
        Self {
            capture: Capture::default(),
            mode,
            task: 0,
            functions: FxHashMap::default(),
            stacks: FxHashMap::default(),
        }
    }

    /// Credits the samples and sleeps that follow to a new process.
    pub fn task(&mut self, pid: u32, name: &str) {
        self.task = self.capture.tasks.len() as u32;
        self.capture.tasks.push(Task {
            pid,
            local_pid: pid,
            name: name.into(),
        });
    }

    /// The location of a place.
    pub fn location(&mut self, place: &str) -> Location {
        let (function, offset) = (place.rsplit_once('+'))
            .and_then(|(function, offset)| Some((function, offset.parse::<u32>().ok()?)))
            .unwrap_or((place, 0));
        if !self.functions.contains_key(function) {
            let entry = self.add_function(function);
            self.functions.insert(function.into(), entry);
        }
        Location(self.functions[function].0 + u64::from(offset))
    }

    fn add_function(&mut self, function: &str) -> Location {
        let (image, name) = function.split_once(':').unwrap_or(("vmlinux", function));
        let id = match self.capture.images.iter().position(|i| i.name == image) {
            Some(index) => ImageId(index as u32),
            None => self.capture.add_image(Image::new(ImageKind::Module, image)),
        };
        let image = self.capture.image_mut(id);
        let offset = image.text_size;
        image.text_size += Self::FUNCTION_SIZE;
        image.symbols.push(Symbol {
            offset,
            size: Self::FUNCTION_SIZE,
            padding: 0,
            name: name.into(),
        });
        Location::new(id, offset)
    }

    /// The leaf of a chain, and its stack if the mode keeps any.
    fn chain(&mut self, chain: &[&str]) -> (Location, u32) {
        let mut callers: Vec<_> = chain.iter().map(|place| self.location(place)).collect();
        let leaf = callers.pop().unwrap_or_default();
        if !matches!(self.mode, Mode::Backtrace | Mode::Sched) {
            return (leaf, 0);
        }
        let Capture { stacks, frames, .. } = &mut self.capture;
        let stack = self.stacks.entry(callers).or_insert_with_key(|callers| {
            stacks.push(Stack {
                first_frame: frames.len() as u32,
                depth: callers.len() as u16,
                end: StackEnd::Root,
            });
            frames.extend(callers.iter().rev());
            stacks.len() as u32 - 1
        });
        (leaf, *stack)
    }

    /// Adds a row on CPU 0 in task context, and lends it for changes.
    pub fn sample(&mut self, chain: &[&str], weight: u64) -> &mut Row {
        let (location, stack) = self.chain(chain);
        let index = self.capture.rows.len();
        self.capture.rows.push(Row {
            location,
            stack,
            task: self.task,
            weight,
            interrupts: weight,
            ..Row::default()
        });
        &mut self.capture.rows[index]
    }

    pub fn arc(&mut self, caller: Option<&str>, callee: &str, calls: u64) {
        let arc = Arc {
            caller: caller.map_or(Location::NONE, |place| self.location(place)),
            callee: self.location(callee),
            calls,
        };
        self.capture.arcs.push(arc);
    }

    pub fn sleep(&mut self, chain: &[&str], count: u64, asleep_ns: u64, waiting_ns: u64) {
        let (location, stack) = self.chain(chain);
        self.capture.sleeps.push(Sleep {
            location,
            stack,
            task: self.task,
            count,
            asleep_ns,
            waiting_ns,
        });
    }

    pub fn finish(self) -> Capture {
        let mut capture = self.capture;
        let mut cpus = std::collections::BTreeMap::from([(0, Books::default())]);
        for row in &capture.rows {
            let books = cpus.entry(row.cpu.into()).or_default();
            books.interrupts += row.interrupts;
            books.recorded += row.weight;
        }
        let first = cpus.entry(0).or_default();
        first.calls = capture.arcs.iter().map(|arc| arc.calls).sum();
        first.recorded += capture.sleeps.iter().map(|s| s.count).sum::<u64>();
        let mut total = Books::default();
        for (id, mut books) in cpus {
            books.taken = books.recorded;
            total = total.zip(&books, u64::saturating_add);
            capture.cpus.push(Cpu { id, books });
        }
        let mut settings = Settings {
            source: Source::None,
            mode: self.mode,
            ..Settings::default()
        };
        if self.mode.takes_samples() {
            settings.source = Source::Direct;
            settings.events.push(Event {
                period: 100_000,
                ..Event::default()
            });
        }
        capture.run = Some(Run {
            id: 1,
            duration_ns: 1_000_000_000,
            settings,
            books: total,
            cpus: capture.cpus.len() as u32,
            ..Run::default()
        });
        capture
    }
}
