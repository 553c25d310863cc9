// SPDX-License-Identifier: MIT OR Apache-2.0
//! The sections of a capture file, once unpacked. docs/formats.md describes them.

use super::columns::{Fault, Reader, narrow, put_bytes, put_number, table};
use super::file::{MAX_ENTRIES, MAX_FACTS_BYTES, MAX_FRAMES, MAX_NAMES};
use super::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::mem::replace;

const FACTS: usize = 0;
const STRINGS: usize = 1;
const SYMBOLS: usize = 2;
const TASKS: usize = 3;
const LOCATIONS: usize = 4;
const STACKS: usize = 5;
const FRAMES: usize = 6;
const ROWS: usize = 7;
const ARCS: usize = 8;
const SLEEPS: usize = 9;
const SECTIONS: usize = 10;

#[derive(Serialize, Deserialize)]
struct Facts<'a> {
    run: Cow<'a, Option<Run>>,
    machine: Cow<'a, Machine>,
    cpus: Cow<'a, [Cpu]>,
    images: Cow<'a, [Image]>,
}

pub(super) fn encode(capture: &Capture) -> serde_json::Result<Vec<u8>> {
    let mut sections = [const { Vec::new() }; SECTIONS];
    sections[FACTS] = serde_json::to_vec(&Facts {
        run: Cow::Borrowed(&capture.run),
        machine: Cow::Borrowed(&capture.machine),
        cpus: Cow::Borrowed(&capture.cpus),
        images: Cow::Borrowed(&capture.images),
    })?;

    let mut strings = Vec::new();
    let mut string = |text: &str| {
        strings.extend_from_slice(text.as_bytes());
        text.len() as u64
    };
    let symbols = ((0..).zip(&capture.images))
        .flat_map(|(id, image)| image.symbols.iter().map(move |symbol| (id, symbol)));
    sections[SYMBOLS] = table(symbols.map(|(image, s)| {
        let name = string(&s.name);
        [
            image,
            s.offset.into(),
            s.size.into(),
            s.padding.into(),
            name,
        ]
    }));
    let tasks = capture.tasks.iter();
    sections[TASKS] = table(tasks.map(|t| [t.pid.into(), t.local_pid.into(), string(&t.name)]));
    sections[STRINGS] = strings;

    let locations = capture.distinct_locations();
    let index: FxHashMap<Location, u64> = locations.iter().copied().zip(0..).collect();
    let mut last = 0;
    sections[LOCATIONS] = table(locations.iter().map(|l| [l.0 - replace(&mut last, l.0)]));

    sections[STACKS] = table(
        capture
            .stacks
            .iter()
            .map(|s| [s.depth.into(), s.end as u64]),
    );
    let frames = (0..capture.stacks.len() as u32).flat_map(|stack| capture.callers(stack));
    sections[FRAMES] = table(frames.map(|frame| [index[frame]]));

    let mut rows: Vec<&Row> = capture.rows.iter().collect();
    rows.sort_unstable();
    let mut last = 0;
    sections[ROWS] = table(rows.into_iter().map(|row| {
        let location = index[&row.location];
        [
            location - replace(&mut last, location),
            row.stack.into(),
            row.task.into(),
            row.cpu.into(),
            row.context.0.into(),
            row.event.into(),
            row.slice.into(),
            row.interrupts,
            row.weight.wrapping_sub(row.interrupts),
        ]
    }));
    let arcs = capture.arcs.iter();
    sections[ARCS] = table(arcs.map(|arc| [index[&arc.caller], index[&arc.callee], arc.calls]));
    sections[SLEEPS] = table(capture.sleeps.iter().map(|sleep| {
        [
            index[&sleep.location],
            sleep.stack.into(),
            sleep.task.into(),
            sleep.count,
            sleep.asleep_ns,
            sleep.waiting_ns,
        ]
    }));

    let mut out = Vec::new();
    for (kind, section) in (0..).zip(sections) {
        put_number(&mut out, kind);
        put_bytes(&mut out, &section);
    }
    Ok(out)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Capture, Fault> {
    let mut sections = [Reader::default(); SECTIONS];
    let mut rest = Reader(bytes);
    while !rest.0.is_empty() {
        let (kind, section) = (rest.number()?, rest.bytes()?);
        if let Some(known) = sections.get_mut(kind as usize) {
            known.0 = section;
        }
    }
    if sections[FACTS].0.len() > MAX_FACTS_BYTES {
        return Err("the run's facts are larger than the limit");
    }
    let facts: Facts =
        serde_json::from_slice(sections[FACTS].0).map_err(|_| "the run's facts are unreadable")?;

    let mut strings = sections[STRINGS];
    let mut string = |len| strings.take(len).map(crate::text::from_bytes);
    let mut images = facts.images.into_owned();
    sections[SYMBOLS].table(MAX_NAMES, |[image, offset, size, padding, name]| {
        let image = images
            .get_mut(image as usize)
            .ok_or("an image is missing")?;
        image.symbols.push(Symbol {
            offset: narrow(offset)?,
            size: narrow(size)?,
            padding: narrow(padding)?,
            name: string(name)?,
        });
        Ok(())
    })?;
    let tasks = sections[TASKS].table(MAX_NAMES, |[pid, local_pid, name]| {
        Ok(Task {
            pid: narrow(pid)?,
            local_pid: narrow(local_pid)?,
            name: string(name)?,
        })
    })?;

    let mut last = 0u64;
    let locations = sections[LOCATIONS].table(MAX_ENTRIES, |[step]| {
        last = last.wrapping_add(step);
        Ok(Location(last))
    })?;
    let location =
        |index: u64| (locations.get(index as usize).copied()).ok_or("a place is missing");

    let mut frames = 0;
    let stacks = sections[STACKS].table(MAX_ENTRIES, |[depth, end]| {
        let stack = Stack {
            first_frame: narrow(frames)?,
            depth: narrow(depth)?,
            end: StackEnd::from_number(narrow(end)?),
        };
        frames += depth;
        Ok(stack)
    })?;
    let mut last = 0u64;
    let decode_row = |row: [u64; 9]| {
        let [
            step,
            stack,
            task,
            cpu,
            context,
            event,
            slice,
            interrupts,
            extra,
        ] = row;
        last = last.wrapping_add(step);
        Ok(Row {
            location: location(last)?,
            stack: narrow(stack)?,
            task: narrow(task)?,
            cpu: narrow(cpu)?,
            context: Context(narrow(context)?),
            event: narrow(event)?,
            slice: narrow(slice)?,
            weight: interrupts.wrapping_add(extra),
            interrupts,
        })
    };
    let decode_arc = |[caller, callee, calls]: [u64; 3]| {
        Ok(Arc {
            caller: location(caller)?,
            callee: location(callee)?,
            calls,
        })
    };
    let decode_sleep = |[place, stack, task, count, asleep_ns, waiting_ns]: [u64; 6]| {
        Ok(Sleep {
            location: location(place)?,
            stack: narrow(stack)?,
            task: narrow(task)?,
            count,
            asleep_ns,
            waiting_ns,
        })
    };
    let capture = Capture {
        run: facts.run.into_owned(),
        machine: facts.machine.into_owned(),
        cpus: facts.cpus.into_owned(),
        images,
        tasks,
        stacks,
        frames: sections[FRAMES].table(MAX_FRAMES, |[frame]| location(frame))?,
        rows: sections[ROWS].table(MAX_ENTRIES, decode_row)?,
        arcs: sections[ARCS].table(MAX_ENTRIES, decode_arc)?,
        sleeps: sections[SLEEPS].table(MAX_ENTRIES, decode_sleep)?,
    };
    capture.check()?;
    Ok(capture)
}
