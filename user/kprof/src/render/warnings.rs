// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a reader must know before trusting an answer: only what affects it, and by how much.

use super::folding::{self, Detail, Loss};
use super::{gaps, timing, user_stacks};
use crate::model::{Books, Capture, ImageId, ImageKind, Row, Run, StackEnd, TaskId, Timed};
use crate::query::{Grid, Key, Measure, Selection, StackEnds};
use crate::util::percent;
use crate::util::text::some_of;

/// Nearly all functions are aligned to 16 bytes, so a smaller bin of a histogram seldom lies in two.
const MAX_EXACT_STEP: u32 = 16;

/// The details of a capture that an answer rests on.
#[derive(Clone, Copy, Debug)]
pub struct Uses {
    pub stacks: bool,
    pub tasks: bool,
    /// Threads or cgroups.
    pub threads: bool,
    pub symbols: bool,
    pub cpus: bool,
    /// Those of processes or threads.
    pub ids: bool,
}

impl Uses {
    pub const ALL: Self = Self {
        stacks: true,
        tasks: true,
        threads: true,
        symbols: true,
        cpus: true,
        ids: true,
    };
    pub const SYMBOLS: Self = Self {
        stacks: false,
        tasks: false,
        threads: false,
        symbols: true,
        cpus: false,
        ids: false,
    };

    /// All that a status can tell of. Its books still count the details that expired rows lacked.
    pub fn of_status(run: &Run) -> Self {
        let is_known = run.settings.last_ns == 0;
        Self {
            stacks: is_known,
            tasks: is_known,
            symbols: is_known,
            ..Self::ALL
        }
    }

    /// What a selection's filter uses, and a list of its functions.
    pub fn of_functions(selection: &Selection, stacks: bool) -> Self {
        Self {
            stacks: stacks || !selection.filter.through.is_empty(),
            symbols: true,
            ..Self::of_keys(selection, |_| false)
        }
    }

    /// What a selection's filter and a grid of it use.
    pub fn of(selection: &Selection, grid: &Grid) -> Self {
        let is_shown = |key: Key| grid.columns.iter().any(|column| column.key == key.name());
        let uses = Self::of_keys(selection, is_shown);
        Self {
            stacks: uses.stacks || grid.uses_stacks,
            ..uses
        }
    }

    fn of_keys(selection: &Selection, is_shown: impl Fn(Key) -> bool) -> Self {
        let filter = &selection.filter;
        let labels = filter.labels.iter().chain(&filter.scope);
        let is_used = |key: Key| is_shown(key) || labels.clone().any(|&(other, _)| other == key);
        let (threads, through) = (
            is_used(Key::Thread) || is_used(Key::Cgroup),
            !filter.through.is_empty(),
        );
        Self {
            stacks: through,
            tasks: threads || is_used(Key::Process) || is_used(Key::Name),
            threads,
            symbols: is_used(Key::Symbol) || !filter.symbols.is_empty() || through,
            cpus: is_used(Key::Cpu),
            ids: is_used(Key::Process) || is_used(Key::Thread),
        }
    }
}

fn of(part: u64, whole: u64) -> String {
    format!("{part} of {whole} ({:.1}%)", percent(part, whole))
}

/// The warnings that a run's books call for.
pub fn run_warnings(run: &Run, uses: Uses) -> Vec<String> {
    let (books, settings) = (&run.books, &run.settings);
    let sampled = settings.takes_samples();
    let what = if settings.times_sleeps() {
        "switches"
    } else {
        "samples"
    };
    let mut warnings = Vec::new();
    let mut warn = |applies: bool, warning: String| warnings.extend(applies.then_some(warning));

    warn(
        sampled && books.taken == 0 && run.cut.is_none() && !settings.times_intervals(),
        "the run took no samples: the event did not occur often enough in kernel mode; \
         try a shorter period, a longer run or another event"
            .into(),
    );
    for (event, books) in run.events().skip(1) {
        let name = event.name();
        warn(
            books.taken == 0 && run.cut.is_none(),
            format!(
                "the run took no samples of {name}; try a shorter period, as in -e {}period=1000/",
                name.strip_suffix('/')
                    .map_or(format!("{name}/"), |terms| format!("{terms},"))
            ),
        );
        let without_task = if uses.tasks { books.without_task } else { 0 };
        let unplaced = books
            .lost
            .saturating_add(books.without_name.max(without_task));
        warn(
            unplaced > 0,
            format!(
                "samples of {name} that are lost, or without their function or task: {}, so its \
                 counts and ratios are off; raise --table-kib or --totals-kib",
                of(unplaced, books.taken)
            ),
        );
    }
    let merged = run.merged.clone().unwrap_or_default();
    let sources = merged
        .sources
        .iter()
        .map(|(source, count)| format!("{count} {source}"));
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
        sampled && !merged.rescaled && is_stretched(run),
        format!(
            "the period was stretched to limit the cost: {} interrupts stand for {} samples; \
             shares stay true, but are less precise",
            books.interrupts, books.taken
        ),
    );
    let timed = run
        .intervals
        .as_ref()
        .zip(settings.mode.timed().map(Timed::words));
    for (books, what) in [(books, what)].into_iter().chain(timed) {
        shortfalls(books, what, uses).for_each(|warning| warn(true, warning));
    }
    warn(
        settings.probe_event().is_some() && books.missed > 0,
        format!(
            "samples lost: {}, whose hits came inside another probe on their CPU, or in the idle \
             loop",
            of(books.missed, books.taken)
        ),
    );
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
            "{} CPUs could not be profiled, beside {} that were: no free counter, or no memory",
            run.cpus_failed,
            run.profiled_cpus()
        ),
    );
    warn(
        uses.stacks && books.unwind_mismatches > 0,
        format!(
            "stacks that differ from the kernel's unwinder: {}",
            of(books.unwind_mismatches, books.unwind_checked)
        ),
    );
    warnings.extend(gaps::of_run(run));
    warnings.extend(timing::missed(run));
    warnings
}

/// What found no room, or was folded away.
fn shortfalls(books: &Books, what: &str, uses: Uses) -> impl Iterator<Item = String> {
    let without = |matters, detail, part, folded| {
        (
            matters,
            format!("{what} without their {detail}"),
            part,
            folded,
            books.recorded,
        )
    };
    let all = [
        (
            true,
            format!("{what} lost"),
            books.lost.saturating_sub(books.missed),
            0,
            books.taken,
        ),
        (true, "calls lost".into(), books.calls_lost, 0, books.calls),
        without(
            uses.stacks,
            "stack",
            books.without_stack,
            books.folded_stack,
        ),
        without(uses.tasks, "process", books.without_task, books.folded_task),
        without(
            uses.symbols,
            "symbol",
            books.without_name,
            books.folded_name,
        ),
    ];
    all.into_iter()
        .filter_map(|(matters, fate, part, folded, whole)| {
            (matters && part > 0).then(|| {
                format!(
                    "{fate}: {}, {}",
                    of(part, whole),
                    folding::cause(part, folded)
                )
            })
        })
}

/// A few long intervals, as after one stall, leave a run as precise as it would have been.
fn is_stretched(run: &Run) -> bool {
    const LEAST_PERCENT: f64 = 1.0;
    let skipped = run.books.taken.saturating_sub(run.books.interrupts);
    percent(skipped, run.books.taken) >= LEAST_PERCENT
}

/// The run's warnings, and those about the stacks and symbols of what a filter has left.
pub fn capture_warnings(selection: &Selection, uses: Uses) -> Vec<String> {
    let capture = selection.profile.capture;
    let step = capture.machine.step;
    let mut all = match &capture.run {
        Some(run) => run_warnings(run, uses),
        None if capture.samples() == 0 => vec!["the histogram has no samples".into()],
        None if step > MAX_EXACT_STEP && uses.symbols => vec![format!(
            "a bin of {step} bytes can span several functions, and counts for the first"
        )],
        None => Vec::new(),
    };
    all.extend(gaps::of_cpus(capture));
    all.extend(timing::unfinished(selection));
    all.extend(timing::nested_cost(selection));
    all.extend(selection.left_out().map(|(count, missing)| {
        format!(
            "{} are left out, since they are not kept by {}",
            count.words(),
            missing.what
        )
    }));
    all.extend(folded(capture, uses));
    if uses.stacks {
        all.extend(short_stacks(selection));
        all.extend(user_stacks::short(selection));
        all.extend(timing::nested_time(selection));
    }
    if uses.threads && capture.has_threads() {
        all.extend(without_thread(selection));
    }
    if uses.symbols {
        let by_name = capture
            .images
            .iter()
            .filter(|image| image.by_name && image.kind.has_file());
        let by_name = Vec::from_iter(by_name.map(|image| image.name.clone()));
        all.extend((!by_name.is_empty()).then(|| {
            format!(
                "added up by function name, with made-up addresses, since the builds differ or are \
                 unknown: {}",
                some_of(by_name.into_iter(), 5)
            )
        }));
        all.extend(
            (0..capture.images.len() as u32).filter_map(|id| unnamed(selection, ImageId(id))),
        );
    }
    all
}

/// What folds have taken and the books do not count. It is of the whole capture, since a filter by
/// such a detail drops these very rows.
fn folded(capture: &Capture, uses: Uses) -> impl Iterator<Item = String> {
    let matters = move |loss: &Loss| match loss.detail {
        Detail::Cpu => uses.cpus,
        Detail::Id => uses.ids,
        Detail::Callee | Detail::Caller => true,
    };
    folding::losses(capture).filter(matters).map(|loss| {
        let (cause, share) = (
            folding::cause(loss.part, loss.part),
            of(loss.part, loss.whole),
        );
        format!(
            "{} without their {}: {share}, {cause}",
            loss.count.words(),
            loss.detail.words()
        )
    })
}

/// Of the whole capture, since a filter by thread or cgroup has dropped these very rows.
fn without_thread(selection: &Selection) -> Option<String> {
    let (capture, table) = (selection.profile.capture, selection.first().table);
    let lacks_one = |row: &Row| {
        let task = capture.task(row.task);
        row.task != TaskId::NONE && (task.thread.is_none() || task.cgroup == 0)
    };
    let count = Measure::count_of(table);
    let affected = count.of(table.rows().filter(lacks_one).map(|row| row.values).sum());
    (affected > 0).then(|| {
        format!(
            "{} without their thread or cgroup: {}; if that was for lack of room, raise --table-kib \
             or --totals-kib",
            count.words(),
            of(affected, count.of(table.totals()))
        )
    })
}

fn short_stacks(selection: &Selection) -> Option<String> {
    let mut stacks = selection.profile.capture.stacks.iter();
    stacks.find(|stack| matches!(stack.end, StackEnd::TooDeep | StackEnd::Broken))?;
    let selection = selection.holding_chosen();
    let part = selection.with_stacks("").ok()?;
    let ends = StackEnds::of(selection.profile.capture, part.rows(), part.table.count());
    let short = ends.too_deep + ends.broken;
    (short > 0).then(|| {
        format!(
            "stacks that end before their root: {}, {} too deep and {} broken; their outer \
             callers' totals lack them",
            of(short, ends.total()),
            ends.too_deep,
            ends.broken,
        )
    })
}

/// How much is in or under an image's code that has no names because its symbols could not be read.
fn unnamed(selection: &Selection, id: ImageId) -> Option<String> {
    let (profile, image) = (selection.profile, selection.profile.capture.image(id));
    let error = image.symbol_error.as_ref()?;
    let part = selection.first();
    let count = Measure::count_of(part.table);
    let affected = part.rows().filter(|row| {
        let mut functions = profile
            .functions_of(row)
            .map(|(id, _)| profile.function(id));
        functions.any(|function| function.image == id && function.unknown().is_some())
    });
    let affected = count.of(affected.map(|row| row.values).sum());
    let lack = if image.symbols.is_empty() {
        "has no symbols"
    } else if image.kind == ImageKind::UserFile {
        "lacks some symbols"
    } else {
        "had no symbols in some of the captures"
    };
    let share = of(affected, count.of(part.sum()));
    (affected > 0).then(|| {
        format!(
            "{} {lack}: {error}; {} affected: {share}",
            image.name,
            count.words()
        )
    })
}
