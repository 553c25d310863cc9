// SPDX-License-Identifier: MIT OR Apache-2.0
//! Captures whose cold detail has been folded away: their reports, sums and differences.

use crate::support::{Dice, Folder};
use kprof::model::{Builder, Capture, Image, Location, Metric, Mode, Row, StackId, Task, TaskId};
use kprof::query::Profile;
use serde_json::json;
use std::collections::BTreeMap;

/// A row by its meaning. `None` is a detail that has been folded away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    function: Option<usize>,
    caller: Option<usize>,
    /// With the process's id.
    task: Option<Option<u32>>,
    cpu: Option<u16>,
}

type Counts = BTreeMap<Key, u64>;

/// Functions are in modules of their own. `order` decides every index.
fn capture(counts: &Counts, folds: u64, order: &mut Dice) -> Capture {
    let mut rows = Vec::from_iter(counts);
    rows.sort_by_cached_key(|_| order.below(1000));
    let (mut builder, mut tasks) = (Builder::new(Mode::Backtrace), Vec::new());
    for &(key, &samples) in &rows {
        if let Some(pid) = key.task.filter(|pid| !tasks.contains(pid)) {
            builder.task(pid.unwrap_or(Task::FOLDED_ID), "sh");
            tasks.push(pid);
        }
        let places = [key.caller, key.function].map(|n| format!("m{0}:f{0}", n.unwrap_or(0)));
        builder.sample(&[&places[0], &places[1]], samples);
    }
    let mut capture = builder.finish();
    let folded = Location::new(capture.add_image(Image::folded()), 0);
    capture.tables[0].update(|index, row| {
        let key = rows[index].0;
        let task = tasks.iter().position(|&pid| Some(pid) == key.task);
        row.location = key.function.map_or(folded, |_| row.location);
        row.stack = key.caller.map_or(StackId::NONE, |_| row.stack);
        row.task = task.map_or(TaskId::NONE, |index| TaskId(index as u32 + 1));
        row.cpu = key.cpu.unwrap_or(Row::FOLDED_CPU);
    });
    let run = capture.run.as_mut().unwrap();
    let books = &mut run.books;
    run.folds = folds;
    books.folded_stack = sum(counts, |key| key.caller.is_none());
    books.folded_task = sum(counts, |key| key.task.is_none());
    books.folded_name = sum(counts, |key| key.function.is_none());
    (books.without_stack, books.without_task, books.without_name) =
        (books.folded_stack, books.folded_task, books.folded_name);
    capture
}

fn counts(capture: &Capture) -> Counts {
    let profile = Profile::new(capture);
    let number = |id| profile.function(id).name[1..].parse().ok();
    let entry = |row: Row| {
        let key = Key {
            function: number(profile.leaf(&row)),
            caller: profile.callers(row.stack).next().and_then(number),
            task: (row.task != TaskId::NONE).then(|| profile.pid(row.task)),
            cpu: (row.cpu != Row::FOLDED_CPU).then_some(row.cpu),
        };
        (key, row.values[Metric::Samples])
    };
    capture.tables[0].rows().map(entry).collect()
}

fn sum(counts: &Counts, keep: impl Fn(&Key) -> bool) -> u64 {
    let kept = counts.iter().filter(|(key, _)| keep(key));
    kept.map(|(_, samples)| samples).sum()
}

fn whole(function: usize, caller: usize, pid: u32, cpu: u16) -> Key {
    Key {
        function: Some(function),
        caller: Some(caller),
        task: Some(Some(pid)),
        cpu: Some(cpu),
    }
}

/// Takes the first few details, in the module's order, from each row of under 100 samples.
fn fold(counts: &Counts, dice: &mut Dice) -> Counts {
    let mut folded = Counts::new();
    for (&key, &samples) in counts {
        let steps = if samples < 100 { dice.below(6) } else { 0 };
        let key = Key {
            cpu: key.cpu.filter(|_| steps < 2),
            caller: key.caller.filter(|_| steps < 3),
            task: key
                .task
                .map(|pid| pid.filter(|_| steps < 1))
                .filter(|_| steps < 4),
            function: key.function.filter(|_| steps < 5),
        };
        *folded.entry(key).or_default() += samples;
    }
    folded
}

#[test]
fn subtracting_across_folds_leaves_the_new_samples_and_no_old_one() {
    const ONLY_OLD: std::ops::Range<usize> = 0..10;
    for seed in 0..40 {
        let (mut dice, mut now, mut snapshots) = (Dice(seed), Counts::new(), Vec::new());
        let (steady, new) = (whole(30, 31, 1, 0), whole(32, 31, 2, 1));
        for (round, functions) in [(1, 0..20), (2, ONLY_OLD.end..30)] {
            for _ in 0..3 {
                for _ in 0..100 {
                    let function = functions.start + dice.below(functions.len());
                    let (pid, cpu) = (dice.below(5) as u32 + 1, dice.below(2) as u16);
                    *now.entry(whole(function, dice.below(3), pid, cpu))
                        .or_default() += 1;
                }
                *now.entry(steady).or_default() += 1000;
                now = fold(&now, &mut dice);
            }
            now.extend((round == 2).then_some((new, 500)));
            snapshots.push(capture(&now, 3 * round, &mut dice));
        }
        let mut since = snapshots.pop().unwrap();
        since.subtract(&snapshots[0]);
        assert_eq!(since.check(), Ok(()));

        let (left, books) = (counts(&since), since.run.unwrap().books);
        assert_eq!((sum(&left, |_| true), books.recorded), (3800, 3800));
        assert_eq!((left[&steady], left[&new]), (3000, 500));
        let is_old = |key: &Key| key.function.is_some_and(|n| ONLY_OLD.contains(&n));
        assert_eq!(sum(&left, is_old), 0);
        assert_eq!(books.without_stack, sum(&left, |key| key.caller.is_none()));
        assert_eq!(books.without_task, sum(&left, |key| key.task.is_none()));
        assert_eq!(books.without_name, sum(&left, |key| key.function.is_none()));
    }
}

#[test]
fn a_report_says_what_was_folded_where_that_matters() {
    let hot = whole(1, 2, 7, 3);
    let by_name = Key {
        task: Some(None),
        ..hot
    };
    let any_cpu = Key {
        cpu: None,
        ..by_name
    };
    let bare = Key {
        function: None,
        caller: None,
        task: None,
        cpu: None,
    };
    let counts = Counts::from([(hot, 50), (by_name, 25), (any_cpu, 15), (bare, 10)]);
    let folder = Folder::with(&capture(&counts, 4, &mut Dice(0)));
    let cause = "folded away as cold when the totals were full; raise --totals-kib";

    let flat = folder.run("kprof report");
    flat.assert_says(&["samples without their symbol: 10 of 100 (10.0%)", cause]);
    assert!(flat.stdout.contains("[folded]"));
    assert!(!flat.stderr.contains("their CPU") && !flat.stderr.contains("thread id"));
    let says = |line, words| folder.run(line).assert_says(&[words, cause]);
    says(
        "kprof report --cpu 3",
        "without their CPU: 25 of 100 (25.0%)",
    );
    says(
        "kprof report --by process",
        "without their process or thread id: 40 of 100",
    );
    says(
        "kprof report --callers f1",
        "without their stack: 10 of 100",
    );

    let column = |line: &str, key: &str| {
        let rows = folder.json(line)["rows"].as_array().unwrap().clone();
        json!(Vec::from_iter(
            rows.iter().map(|row| [&row[key], &row["samples"]])
        ))
    };
    assert_eq!(
        column("kprof report --by cpu", "cpu"),
        json!([[3, 75], ["[folded]", 25]])
    );
    assert_eq!(
        column("kprof report --by process", "pid"),
        json!([[7, 50], [null, 40], [null, 10]])
    );
    folder.ok("kprof merge kprof.data kprof.data -o sum");
    assert_eq!(
        column("kprof report sum --by image", "image"),
        json!([["m1", 180], ["[folded]", 20], ["m2", 0]])
    );
    assert_eq!(folder.json("kprof report sum")["folds"], 8);
    for format in ["pprof", "folded", "flamegraph", "html", "callgrind"] {
        folder.ok(&format!("kprof export --format {format} -o out.{format}"));
    }
}
