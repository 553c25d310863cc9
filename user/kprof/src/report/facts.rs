// SPDX-License-Identifier: MIT OR Apache-2.0
//! What every report says about its run: the source, the cost, and whatever limits the counts.

use super::flat::percent;
use crate::capture::{Books, Capture, Cpu, Event, Machine, Merged, Mode, Run, Settings, Source};
use crate::console::say;
use crate::profile::StackEnds;
use crate::text::{counted, some_of};
use serde::Serialize;
use serde_json::{Map, Value};

/// The keys of a JSON report that describe the run. Those that a histogram cannot tell are null.
#[derive(Serialize)]
pub struct Facts<'a> {
    source: Option<Source>,
    note: Option<&'a str>,
    mode: Option<Mode>,
    event: Option<String>,
    period: Option<u64>,
    #[serde(flatten)]
    books: Map<String, Value>,
    cost_percent: Option<f64>,
    run_id: Option<String>,
    resets: Option<u64>,
    running: Option<bool>,
    started_ns: Option<u64>,
    duration_ns: Option<u64>,
    cpus: Option<u32>,
    cpus_failed: Option<u32>,
    table_bytes: Option<u64>,
    totals_bytes: Option<u64>,
    settings: Option<&'a Settings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged: Option<&'a Merged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a Machine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    per_cpu: Option<&'a [Cpu]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_ends: Option<StackEnds>,
    warnings: Vec<String>,
}

impl<'a> Facts<'a> {
    pub fn of_run(run: Option<&'a Run>) -> Self {
        let event = run.and_then(Run::event);
        let mut books = match serde_json::to_value(run.map_or(Books::default(), |run| run.books)) {
            Ok(Value::Object(books)) => books,
            _ => Map::new(),
        };
        if run.is_none() {
            books.values_mut().for_each(|value| *value = Value::Null);
        }
        Self {
            source: run.map(|run| run.settings.source),
            note: run.map(|run| run.note.as_str()),
            mode: run.map(|run| run.settings.mode),
            event: event.map(Event::name),
            period: event.map(|event| event.period),
            books,
            cost_percent: run.and_then(Run::cost_percent),
            // As text, because many JSON readers keep only 53 bits of a number.
            run_id: (run.filter(|run| run.merged.is_none())).map(|run| format!("{:016x}", run.id)),
            resets: run.map(|run| run.resets),
            running: run.map(|run| run.running),
            started_ns: run.map(|run| run.started_ns),
            duration_ns: run.map(|run| run.duration_ns),
            cpus: run.map(|run| run.cpus),
            cpus_failed: run.map(|run| run.cpus_failed),
            table_bytes: run.map(|run| run.table_bytes),
            totals_bytes: run.map(|run| run.totals_bytes),
            settings: run.map(|run| &run.settings),
            merged: run.and_then(|run| run.merged.as_ref()),
            machine: None,
            per_cpu: None,
            stack_ends: None,
            warnings: run.map(warnings).unwrap_or_default(),
        }
    }

    pub fn of_capture(capture: &'a Capture) -> Self {
        let mut facts = Self {
            machine: Some(&capture.machine),
            per_cpu: Some(&capture.cpus),
            stack_ends: StackEnds::of(capture),
            warnings: capture_warnings(capture),
            ..Self::of_run(capture.run.as_ref())
        };
        if capture.run.is_none() {
            facts
                .books
                .insert("recorded".into(), capture.samples().into());
        }
        facts
    }
}

/// One line: what was measured, by which source, for how long and at what cost.
pub fn summary(run: &Run) -> String {
    let (books, mode) = (&run.books, run.settings.mode);
    let mut parts = Vec::new();
    if let Some(event) = run.event() {
        parts.push(format!("{} samples of {}", books.recorded, event.name()));
        parts.push(format!("period {}", event.period));
        parts.push(format!("source {}", run.settings.source.name()));
    }
    if mode.counts_calls() {
        parts.push(format!("{} calls counted through ftrace", books.calls));
    }
    if mode == Mode::Sched {
        parts.push(format!("{} switches from the scheduler", books.recorded));
    }
    let seconds = run.duration_ns as f64 / 1e9;
    parts.push(match &run.merged {
        Some(merged) => {
            let captures = (merged.sources.values()).fold(0, |sum, &n| n.saturating_add(sum));
            format!("{seconds:.2} s in {}", counted(captures, "capture"))
        }
        None => format!("{seconds:.2} s on {}", counted(run.cpus.into(), "CPU")),
    });
    if let Some(cost) = run.cost_percent() {
        parts.push(format!("cost {cost:.2}% of CPU time"));
    }
    parts.join(", ")
}

/// Everything that a reader must know before trusting a run's counts.
pub fn warnings(run: &Run) -> Vec<String> {
    let (books, settings) = (&run.books, &run.settings);
    let sampled = settings.mode.takes_samples();
    let what = if settings.mode == Mode::Sched {
        "switches"
    } else {
        "samples"
    };
    let of = |part, whole| format!("{part} of {whole} ({:.1}%)", percent(part, whole));
    let mut warnings = Vec::new();
    let mut warn = |applies: bool, warning: String| warnings.extend(applies.then_some(warning));

    warn(
        sampled && books.taken == 0,
        "the run took no samples: the event did not occur often enough in kernel mode; \
         try a shorter period, a longer run or another event"
            .into(),
    );
    let merged = run.merged.clone().unwrap_or_default();
    let sources = (merged.sources.iter()).map(|(source, count)| format!("{count} {source}"));
    warn(
        sources.len() > 1,
        format!("the captures' sources differ: {}", some_of(sources, 3)),
    );
    let options = merged.differing.iter().cloned();
    warn(
        options.len() > 0,
        format!(
            "the captures differ in {}, so some cover more than others",
            some_of(options, 4)
        ),
    );
    warn(
        merged.averaged,
        "the machines' speeds differ, so the period is a mean; a sample is the same time on each"
            .into(),
    );
    warn(
        merged.rescaled,
        format!(
            "the captures' periods differ, so counts are in a unit that divides them all: {} \
             interrupts stand for {} samples",
            books.interrupts, books.taken
        ),
    );
    warn(
        sampled && books.taken > books.interrupts && !merged.rescaled,
        format!(
            "the period was stretched to limit the cost: {} interrupts stand for {} samples; \
             shares stay true, but are less precise",
            books.interrupts, books.taken
        ),
    );
    let reason = match settings.pid {
        Some(_) if settings.descendants => "outside the command, such as in kernel threads".into(),
        _ if run.merged.is_some() => "in user mode or in other processes".into(),
        Some(pid) => format!("outside process {pid}, such as in kernel threads"),
        None => "in user mode".to_owned(),
    };
    warn(
        books.filtered > 0,
        format!(
            "{what} filtered: {}, {reason}",
            of(books.filtered, books.taken)
        ),
    );
    warn(
        books.calls_filtered > 0,
        format!("calls filtered: {}", of(books.calls_filtered, books.calls)),
    );
    for (fate, part, whole) in [
        (format!("{what} lost"), books.lost, books.taken),
        ("calls lost".into(), books.calls_lost, books.calls),
        (
            format!("{what} without their stack"),
            books.without_stack,
            books.recorded,
        ),
        (
            format!("{what} without their process"),
            books.without_task,
            books.recorded,
        ),
        (
            format!("{what} without their symbol"),
            books.without_name,
            books.recorded,
        ),
    ] {
        let share = of(part, whole);
        warn(
            part > 0,
            format!("{fate}: {share}, for lack of room; raise --table-kib or --totals-kib"),
        );
    }
    warn(
        books.disturbed > 0,
        format!(
            "a counter was disturbed {} times: firmware, a hypervisor or another tool wiped or \
             took it, so samples are missing",
            books.disturbed
        ),
    );
    warn(
        books.throttled > 0,
        format!(
            "perf throttled the counter {} times, so samples are missing; use a longer period",
            books.throttled
        ),
    );
    warn(
        run.cpus_failed > 0,
        format!(
            "{} CPUs could not be profiled: no free counter, or no memory",
            run.cpus_failed
        ),
    );
    warn(
        books.unwind_mismatches > 0,
        format!(
            "stacks that differ from the kernel's unwinder: {}",
            of(books.unwind_mismatches, books.unwind_checked)
        ),
    );
    warnings
}

/// The run's warnings, and those about the capture's stacks and symbols.
pub fn capture_warnings(capture: &Capture) -> Vec<String> {
    // Functions are aligned to 16 bytes, so no smaller bin lies in two.
    const MAX_EXACT_STEP: u32 = 16;
    let step = capture.machine.step;
    let mut all = match &capture.run {
        Some(run) => warnings(run),
        None if capture.rows.is_empty() => vec!["the histogram has no samples".into()],
        None if step > MAX_EXACT_STEP => vec![format!(
            "a bin of {step} bytes can span several functions, and counts for the first"
        )],
        None => Vec::new(),
    };
    if let Some(ends) = StackEnds::of(capture).filter(|ends| ends.too_deep + ends.broken > 0) {
        all.push(format!(
            "stacks that end before their root: {} too deep and {} broken, of {}; their outer \
             callers' totals lack them",
            ends.too_deep,
            ends.broken,
            ends.root + ends.too_deep + ends.broken
        ));
    }
    let by_name = (capture.images.iter()).filter(|image| image.by_name && image.kind.has_file());
    let by_name = Vec::from_iter(by_name.map(|image| image.name.clone()));
    if !by_name.is_empty() {
        all.push(format!(
            "added up by function name, with made-up addresses, since the builds differ or are \
             unknown: {}",
            some_of(by_name.into_iter(), 5)
        ));
    }
    for image in &capture.images {
        if let Some(error) = &image.symbol_error {
            let lack = match image.symbols.is_empty() {
                true => "has no symbols",
                false => "had no symbols in some of the captures",
            };
            all.push(format!("{} {lack}: {error}", image.name));
        }
    }
    all
}

/// Prints the summary, the module's note and the warnings on standard error.
pub fn say_notes(capture: &Capture) {
    match &capture.run {
        Some(run) => {
            say(summary(run));
            if !run.note.is_empty() {
                say(&run.note);
            }
        }
        None => say(format_args!(
            "{} samples in a histogram, which does not record its source",
            capture.samples()
        )),
    }
    capture_warnings(capture).into_iter().for_each(say);
}
