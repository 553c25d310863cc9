// SPDX-License-Identifier: MIT OR Apache-2.0
//! pprof's gzipped `profile.proto`.
//!
//! An address in it is an offset into its image, so that it tells nothing of where the kernel lay
//! in memory.

use super::{describe, distinct_names, one_line};
use crate::capture::{EventKind, ImageId, Location, Mode};
use crate::debug::SourceFrame;
use crate::profile::{Frame, Profile};
use crate::text;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// The fields of `profile.proto` that kprof writes. Text is an index into `string_table`.
mod proto {
    /// Declares messages, each field as `name: type = (prost's attributes)`.
    macro_rules! messages {
        ($($name:ident { $($field:ident: $type:ty = $attributes:tt,)* })*) => {$(
            #[derive(prost::Message)]
            pub struct $name {
                $(#[prost $attributes] pub $field: $type,)*
            }
        )*};
    }

    messages! {
        Profile {
            sample_type: Vec<ValueType> = (message, repeated, tag = "1"),
            sample: Vec<Sample> = (message, repeated, tag = "2"),
            mapping: Vec<Mapping> = (message, repeated, tag = "3"),
            location: Vec<Location> = (message, repeated, tag = "4"),
            function: Vec<Function> = (message, repeated, tag = "5"),
            string_table: Vec<String> = (string, repeated, tag = "6"),
            time_nanos: i64 = (int64, tag = "9"),
            duration_nanos: i64 = (int64, tag = "10"),
            period_type: Option<ValueType> = (message, optional, tag = "11"),
            period: i64 = (int64, tag = "12"),
            comment: Vec<i64> = (int64, repeated, tag = "13"),
            default_sample_type: i64 = (int64, tag = "14"),
        }
        ValueType {
            kind: i64 = (int64, tag = "1"),
            unit: i64 = (int64, tag = "2"),
        }
        Sample {
            location_id: Vec<u64> = (uint64, repeated, tag = "1"),
            value: Vec<i64> = (int64, repeated, tag = "2"),
            label: Vec<Label> = (message, repeated, tag = "3"),
        }
        Label {
            key: i64 = (int64, tag = "1"),
            text: i64 = (int64, tag = "2"),
        }
        Mapping {
            id: u64 = (uint64, tag = "1"),
            memory_limit: u64 = (uint64, tag = "3"),
            filename: i64 = (int64, tag = "5"),
            build_id: i64 = (int64, tag = "6"),
            has_functions: bool = (bool, tag = "7"),
            has_filenames: bool = (bool, tag = "8"),
            has_line_numbers: bool = (bool, tag = "9"),
            has_inline_frames: bool = (bool, tag = "10"),
        }
        Location {
            id: u64 = (uint64, tag = "1"),
            mapping_id: u64 = (uint64, tag = "2"),
            address: u64 = (uint64, tag = "3"),
            line: Vec<Line> = (message, repeated, tag = "4"),
        }
        Line {
            function_id: u64 = (uint64, tag = "1"),
            line: i64 = (int64, tag = "2"),
        }
        Function {
            id: u64 = (uint64, tag = "1"),
            name: i64 = (int64, tag = "2"),
            system_name: i64 = (int64, tag = "3"),
            filename: i64 = (int64, tag = "4"),
        }
    }
}

/// What the column beside the samples is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Events,
    /// Cycles as nanoseconds, at the TSC's rate, which add up over machines of different speeds.
    CpuTime,
}

/// Writes a capture of any mode. `out` can be a `&mut Vec<u8>`.
pub fn write(profile: &Profile, unit: Unit, out: impl Write) -> io::Result<()> {
    let mut encoder = Encoder {
        profile,
        unit,
        names: distinct_names(profile),
        message: proto::Profile::default(),
        strings: FxHashMap::default(),
        mappings: FxHashMap::default(),
        functions: FxHashMap::default(),
        locations: FxHashMap::default(),
    };
    encoder.string("");
    // pprof takes the first mapping for the program.
    encoder.mapping(ImageId::VMLINUX);
    encoder.header();
    encoder.samples();
    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&encoder.message.encode_to_vec())?;
    gzip.finish().map(drop)
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

struct Encoder<'p> {
    profile: &'p Profile<'p>,
    unit: Unit,
    names: Vec<String>,
    message: proto::Profile,
    strings: FxHashMap<String, i64>,
    mappings: FxHashMap<ImageId, u64>,
    /// By name, system name and file.
    functions: FxHashMap<[i64; 3], u64>,
    locations: FxHashMap<(Frame, u32), u64>,
}

impl Encoder<'_> {
    fn string(&mut self, text: &str) -> i64 {
        if let Some(&index) = self.strings.get(text) {
            return index;
        }
        let index = self.strings.len() as i64;
        self.strings.insert(text.into(), index);
        self.message.string_table.push(text.into());
        index
    }

    fn value_type(&mut self, kind: &str, unit: &str) -> proto::ValueType {
        proto::ValueType {
            kind: self.string(kind),
            unit: self.string(unit),
        }
    }

    /// The event's name, unit and period, if the capture tells them.
    fn event(&self) -> Option<(String, &'static str, u64)> {
        let capture = self.profile.capture;
        let event = capture.run.as_ref()?.event()?;
        let as_time = self.unit == Unit::CpuTime && event.kind == EventKind::Cycles;
        let nanoseconds = (event.period.saturating_mul(1_000_000))
            .checked_div(capture.machine.tsc_khz.into())
            .filter(|_| as_time);
        Some(match nanoseconds {
            Some(period) => ("cpu".into(), "nanoseconds", period),
            None => (one_line(&event.name()), "count", event.period),
        })
    }

    fn header(&mut self) {
        let (capture, event) = (self.profile.capture, self.event());
        let mode = capture.mode();
        let mut columns = Vec::new();
        columns.extend(mode.takes_samples().then_some(("samples", "count")));
        columns.extend(event.as_ref().map(|(name, unit, _)| (name.as_str(), *unit)));
        columns.extend(mode.counts_calls().then_some(("calls", "count")));
        if mode == Mode::Sched {
            columns.extend(["off-cpu", "asleep", "waiting"].map(|time| (time, "nanoseconds")));
            columns.push(("switches", "count"));
        }
        self.message.default_sample_type = self.string(columns[0].0);
        self.message.sample_type = (columns.iter())
            .map(|(kind, unit)| self.value_type(kind, unit))
            .collect();
        let (name, unit, period) =
            (event.clone()).unwrap_or((columns[0].0.into(), columns[0].1, 1));
        self.message.period_type = Some(self.value_type(&name, unit));
        self.message.period = signed(period);
        self.message.comment = vec![self.string(&describe(self.profile))];
        if let Some(run) = &capture.run {
            self.message.time_nanos = signed(run.started_ns);
            self.message.duration_nanos = signed(run.duration_ns);
        }
    }

    fn samples(&mut self) {
        let (profile, capture) = (self.profile, self.profile.capture);
        let period = self.event().map(|(_, _, period)| period);
        let columns = self.message.sample_type.len();
        for row in &capture.rows {
            let mut value = vec![signed(row.weight)];
            value.extend(period.map(|period| signed(row.weight.saturating_mul(period))));
            value.resize(columns, 0);
            let mut label = self.task_labels(row.task);
            if capture.run.is_some() {
                label.push(self.label("cpu", &row.cpu.to_string()));
                label.push(self.label("context", row.context.name()));
            }
            let location_id = self.stack(profile.leaf(row).into(), row.location, row.stack);
            self.message.sample.push(proto::Sample {
                location_id,
                value,
                label,
            });
        }
        for arc in capture
            .arcs
            .iter()
            .filter(|_| capture.mode().counts_calls())
        {
            let mut sample = proto::Sample::default();
            sample.value.resize(columns - 1, 0);
            sample.value.push(signed(arc.calls));
            sample.location_id.push(self.place(arc.callee));
            if arc.caller != Location::NONE {
                sample.location_id.push(self.place(arc.caller));
            }
            self.message.sample.push(sample);
        }
        for sleep in capture
            .sleeps
            .iter()
            .filter(|_| capture.mode() == Mode::Sched)
        {
            let (asleep, waiting) = (sleep.asleep_ns, sleep.waiting_ns);
            let leaf = profile.function_at(sleep.location).into();
            let sample = proto::Sample {
                location_id: self.stack(leaf, sleep.location, sleep.stack),
                value: [asleep + waiting, asleep, waiting, sleep.count]
                    .map(signed)
                    .into(),
                label: self.task_labels(sleep.task),
            };
            self.message.sample.push(sample);
        }
    }

    fn label(&mut self, key: &str, text: &str) -> proto::Label {
        proto::Label {
            key: self.string(key),
            text: self.string(text),
        }
    }

    fn task_labels(&mut self, task: u32) -> Vec<proto::Label> {
        if task == 0 {
            return Vec::new();
        }
        let name = one_line(self.profile.task_name(task));
        let mut labels = vec![self.label("process", &name)];
        labels.extend((self.profile.pid(task)).map(|pid| self.label("pid", &pid.to_string())));
        labels
    }

    /// The ids of a stack's locations, leaf first.
    fn stack(&mut self, leaf: Frame, at: Location, stack: u32) -> Vec<u64> {
        let profile = self.profile;
        let mut ids = vec![self.location(leaf, at)];
        ids.extend(
            profile
                .capture
                .callers(stack)
                .iter()
                .map(|&caller| self.place(caller)),
        );
        ids.extend((profile.mark(leaf, stack)).map(|mark| self.location(mark, Location::NONE)));
        ids
    }

    fn place(&mut self, at: Location) -> u64 {
        self.location(self.profile.function_at(at).into(), at)
    }

    fn has_file(&self, image: ImageId) -> bool {
        self.profile.capture.image(image).kind.has_file()
    }

    fn location(&mut self, frame: Frame, at: Location) -> u64 {
        let offset = if self.has_file(at.image()) {
            at.offset()
        } else {
            0
        };
        if let Some(&id) = self.locations.get(&(frame, offset)) {
            return id;
        }
        let id = self.locations.len() as u64 + 1;
        self.locations.insert((frame, offset), id);
        let mapping_id = self.mapping(at.image());
        let location = proto::Location {
            id,
            mapping_id,
            address: offset.into(),
            line: self.lines(frame, at, mapping_id),
        };
        self.message.location.push(location);
        id
    }

    /// The functions inlined at a location, innermost first, and then the frame's own.
    fn lines(&mut self, frame: Frame, at: Location, mapping_id: u64) -> Vec<proto::Line> {
        let Some((own, inlined)) = self.profile.lines.at(at).split_last() else {
            let function_id = self.function(frame, "");
            return vec![proto::Line {
                function_id,
                line: 0,
            }];
        };
        let mapping = &mut self.message.mapping[mapping_id as usize - 1];
        (mapping.has_filenames, mapping.has_line_numbers) = (true, true);
        mapping.has_inline_frames = true;
        let mut ids = Vec::from_iter(
            (inlined.iter()).map(|at| self.named_function(&one_line(&at.function), "", &at.file)),
        );
        ids.push(self.function(frame, &own.file));
        let line = |(function_id, at): (u64, &SourceFrame)| proto::Line {
            function_id,
            line: at.line.into(),
        };
        ids.into_iter()
            .zip(inlined.iter().chain([own]))
            .map(line)
            .collect()
    }

    fn function(&mut self, frame: Frame, file: &str) -> u64 {
        let symbol = (frame.function()).and_then(|id| self.profile.function(id).symbol());
        let name = match symbol {
            // Namesakes there end in their offset.
            Some(symbol) if !self.has_file(self.profile.frame_image(frame)) => {
                one_line(&symbol.name)
            }
            _ => self.names[frame.index()].clone(),
        };
        // pprof cuts what looks like C++ out of a name that equals its system name.
        let system_name = symbol
            .map(|symbol| one_line(&symbol.name))
            .filter(|raw| *raw != name);
        self.named_function(&name, &system_name.unwrap_or_default(), file)
    }

    fn named_function(&mut self, name: &str, system_name: &str, file: &str) -> u64 {
        let key = [name, system_name, &text::printable(file)].map(|text| self.string(text));
        let [name, system_name, filename] = key;
        let id = self.functions.len() as u64 + 1;
        *self.functions.entry(key).or_insert_with(|| {
            self.message.function.push(proto::Function {
                id,
                name,
                system_name,
                filename,
            });
            id
        })
    }

    fn mapping(&mut self, image: ImageId) -> u64 {
        if let Some(&id) = self.mappings.get(&image) {
            return id;
        }
        let id = self.mappings.len() as u64 + 1;
        self.mappings.insert(image, id);
        let build_id = self.profile.capture.image(image).build_id.as_deref();
        let mapping = proto::Mapping {
            id,
            memory_limit: 1 << u32::BITS,
            filename: self.string(&one_line(self.profile.image_label(image))),
            build_id: self.string(&build_id.map(one_line).unwrap_or_default()),
            has_functions: true,
            ..proto::Mapping::default()
        };
        self.message.mapping.push(mapping);
        id
    }
}
