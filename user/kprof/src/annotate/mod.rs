// SPDX-License-Identifier: MIT OR Apache-2.0
//! A function's instructions and source lines, each with its samples.
//!
//! [`Annotation::new`] gives the data and prints nothing. [`Annotation::listing`] lays it out.

mod disassemble;
mod listing;
mod live;

pub use listing::{ListingLine, Tone};

use crate::capture::{Image, Symbol};
use crate::debug::{self, Files, Finder, SourceFrame, Sources};
use crate::profile::{FunctionId, Profile};
use disassemble::Code;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The longest function that is disassembled, in bytes.
const MAX_FUNCTION_SIZE: u32 = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not one function, so it has no code to show")]
    NoFunction(String),
    #[error("{0} mode takes no samples; record with --mode pc, backtrace or annotated")]
    NoSamples(&'static str),
    #[error("{0} is longer than the limit of {max} MiB", max = MAX_FUNCTION_SIZE >> 20)]
    TooLong(String),
    #[error("cannot find the code of {0}: {1}")]
    NoCode(String, String),
    #[error(transparent)]
    Given(#[from] debug::Error),
}

#[derive(Clone, Debug, Serialize)]
pub struct Annotation {
    pub image: String,
    pub symbol: String,
    pub build_id: Option<String>,
    /// The function's own, which the lines' and the instructions' each add up to.
    pub samples: u64,
    /// The whole profile's.
    pub recorded: u64,
    /// The file that the instructions are from, or /proc/kcore.
    pub code_file: String,
    pub debug_file: Option<String>,
    /// In a module's file, the section that the instructions' addresses are offsets into.
    pub section: Option<String>,
    /// The lines of the function's own source file that have samples, by falling count. What is
    /// inlined from another file counts for the line that calls it.
    pub lines: Vec<SourceLine>,
    pub instructions: Vec<Instruction>,
    /// What is missing or doubtful, and what would mend it.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceLine {
    pub samples: u64,
    #[serde(flatten)]
    pub frame: SourceFrame,
    pub source: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Instruction {
    pub samples: u64,
    /// From the function's entry point; negative in its padding.
    pub offset: i64,
    /// As in `code_file`, in hexadecimal.
    pub address: String,
    /// In AT&T syntax.
    pub text: String,
    /// Its inlined functions, innermost first, and then the annotated function.
    pub frames: Vec<SourceFrame>,
    /// The text of each frame's line.
    pub sources: Vec<Option<String>>,
}

impl Annotation {
    /// Finds the function's files, which can mean a download, and disassembles it.
    pub fn new(profile: &Profile, id: FunctionId, finder: &Finder) -> Result<Self, Error> {
        let (capture, function) = (profile.capture, profile.function(id));
        let (image, name) = (capture.image(function.image), function.name.clone());
        if !capture.mode().takes_samples() {
            return Err(Error::NoSamples(capture.mode().name()));
        }
        let symbol = function.symbol().ok_or(Error::NoFunction(name.clone()))?;
        if symbol.size.max(symbol.padding) > MAX_FUNCTION_SIZE {
            return Err(Error::TooLong(name));
        }
        let mut samples = BTreeMap::<i64, u64>::new();
        for row in capture.rows.iter().filter(|row| profile.leaf(row) == id) {
            let offset = i64::from(row.location.offset()) - i64::from(symbol.offset);
            *samples.entry(offset).or_default() += row.weight;
        }
        let start = match samples.first_key_value() {
            Some((..0, _)) => -i64::from(symbol.padding),
            _ => 0,
        };

        finder.check(capture)?;
        let files = finder.find(capture, function.image);
        let in_file = (files.code.as_ref()).and_then(|file| Code::read(file, image, symbol, start));
        let code = match in_file {
            Some(code) => code,
            None => live::read(capture, image, symbol, start).map_err(|why| {
                let reasons = [vec![why], files.notes.clone()].concat();
                Error::NoCode(name.clone(), reasons.join("; "))
            })?,
        };
        let mut annotation = Self {
            image: profile.image_label(function.image).into(),
            symbol: name,
            build_id: image.build_id.clone(),
            samples: samples.values().sum(),
            recorded: capture.samples(),
            code_file: code.file.clone(),
            debug_file: (files.debug.as_ref()).map(|file| file.path.display().to_string()),
            section: code.section.clone(),
            lines: Vec::new(),
            instructions: code.disassemble(&samples),
            notes: files.notes.clone(),
        };
        annotation.add_frames(&files, image, symbol);
        if let Some(sources) = Sources::new(finder, &files, &capture.machine.kernel_release) {
            annotation.add_sources(sources);
        }
        if capture.run.is_none() {
            annotation.notes.push(format!(
                "a histogram places a sample only to within {} bytes",
                capture.machine.step
            ));
        }
        Ok(annotation)
    }

    fn add_frames(&mut self, files: &Files, image: &Image, symbol: &Symbol) {
        let Some(debug) = &files.debug else { return };
        let Some(entry) = debug.addresses(image, std::slice::from_ref(symbol))[0] else {
            return;
        };
        let addresses = (self.instructions.iter()).map(|i| entry.wrapping_add_signed(i.offset));
        match debug::frames(debug, &Vec::from_iter(addresses)) {
            Ok(frames) => (self.instructions.iter_mut().zip(frames))
                .for_each(|(instruction, frames)| instruction.frames = frames),
            Err(error) => (self.notes).push(format!("{}: {error}", debug.path.display())),
        }
    }

    fn add_sources(&mut self, mut sources: Sources) {
        let mut lines = BTreeMap::new();
        for instruction in &mut self.instructions {
            let frames = &instruction.frames;
            let texts = frames.iter().map(|at| sources.line(&at.file, at.line));
            instruction.sources = texts.collect();
            let is_own = |at: &&SourceFrame| frames.last().is_some_and(|own| own.file == at.file);
            let frame = frames.iter().find(is_own).cloned().unwrap_or_default();
            let line = lines.entry((frame.file.clone(), frame.line));
            let line = line.or_insert_with(|| SourceLine {
                samples: 0,
                source: sources.line(&frame.file, frame.line),
                frame,
            });
            line.samples += instruction.samples;
        }
        self.lines = (lines.into_values().filter(|line| line.samples > 0)).collect();
        self.lines.sort_by_key(|line| Reverse(line.samples));

        let own_file = self.instructions.iter().find_map(|i| i.frames.last());
        if let Some(own) = own_file.filter(|own| sources.line(&own.file, 1).is_none()) {
            self.notes.push(format!(
                "found no {}, so lines have no text; give the source tree with --source-path",
                own.file
            ));
        }
        self.notes.extend(sources.newer.iter().map(|file| {
            let file = file.display();
            format!("{file} is newer than the build, so its lines may have moved")
        }));
    }
}
