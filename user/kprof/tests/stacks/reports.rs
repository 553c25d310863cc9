// SPDX-License-Identifier: MIT OR Apache-2.0
//! What `kprof report` prints of stacks, calls and sleeps.

use crate::{Folder, assert_lines, captures};
use kprof::model::{Builder, Mode};
use serde_json::{Value, json};

fn json(folder: &Folder, flags: &str) -> Value {
    serde_json::from_str(&folder.kprof(&format!("report --format json {flags}"))).unwrap()
}

/// The values of some keys in each row of a JSON report.
fn columns(folder: &Folder, flags: &str, keys: &[&str]) -> Value {
    let values = |row: &Value| Value::from_iter(keys.iter().map(|&key| row[key].clone()));
    json(folder, flags)["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(values)
        .collect()
}

#[test]
fn totals_count_recursion_once() {
    let folder = Folder::with(&captures::stacks());
    assert_eq!(
        folder.kprof("report"),
        "\
samples        %    total        %  image      symbol
  85100   85.10%    85100   85.10%  vmlinux    lock
   9000    9.00%    80000   80.00%  vmlinux    read
   5900    5.90%    17900   17.90%  vmlinux    walk
      0    0.00%    97000   97.00%  vmlinux    entry
      0    0.00%    73000   73.00%  ext4       lookup
"
    );
    assert_eq!(
        columns(
            &folder,
            "--sort total -t 82",
            &["symbol", "samples", "total"]
        ),
        json!([["entry", 0, 97000], ["lock", 85100, 85100]])
    );
    assert_eq!(
        folder.kprof("report --by image --format csv"),
        "samples,percent,total,total_percent,image\n100000,100.00,100000,100.00,vmlinux\n0,0.00,73000,73.00,ext4\n"
    );
    let report = json(&folder, "");
    assert_eq!(
        report["stack_ends"],
        json!({"root": 97000, "too_deep": 900, "broken": 2000})
    );
    assert_lines(
        report["warnings"][0].as_str().unwrap(),
        &["* 2900 of 99900 (2.9%), 900 too deep and 2000 broken;*"],
    );
}

#[test]
fn the_tree_goes_down_from_the_roots() {
    let folder = Folder::with(&captures::stacks());
    assert_eq!(
        folder.kprof("report --tree"),
        "  total        %     self  image      symbol
  97000   97.00%        0  vmlinux    entry
  80000   80.00%     9000  vmlinux      read
  71000   71.00%        0  ext4           lookup
  71000   71.00%    71000  vmlinux          lock
  17000   17.00%        0  vmlinux      walk
  17000   17.00%     5000  vmlinux        walk
  12000   12.00%        0  vmlinux          walk
  12000   12.00%    12000  vmlinux            lock
   2000    2.00%        0  [unknown]  [broken stack]
   2000    2.00%        0  ext4         lookup
   2000    2.00%     2000  vmlinux        lock
    900    0.90%        0  [unknown]  [too deep]
    900    0.90%      900  vmlinux      walk
"
    );
    for flags in ["--tree", "--bottom-up"] {
        let rows = columns(&folder, flags, &["samples"]);
        let sum: u64 = rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[0].as_u64().unwrap())
            .sum();
        assert_eq!(sum, 100_000, "{flags}");
    }
    assert_eq!(
        columns(&folder, "--tree --image ext4 -t 50", &["symbol", "total"]),
        json!([
            ["entry", 71000],
            ["read", 71000],
            ["lookup", 71000],
            ["lock", 71000]
        ])
    );
}

#[test]
fn the_tree_goes_up_from_the_leaves() {
    assert_eq!(
        Folder::with(&captures::stacks()).kprof("report --bottom-up -t 12 --format csv"),
        "\
total,total_percent,samples,depth,image,symbol
85100,85.10,85100,0,vmlinux,lock
73000,73.00,0,1,ext4,lookup
71000,71.00,0,2,vmlinux,read
71000,71.00,0,3,vmlinux,entry
12000,12.00,0,1,vmlinux,walk
12000,12.00,0,2,vmlinux,walk
12000,12.00,0,3,vmlinux,walk
12000,12.00,0,4,vmlinux,entry
"
    );
}

#[test]
fn callers_and_callees_count_recursion_once() {
    assert_eq!(
        columns(
            &Folder::with(&captures::stacks()),
            "--callers walk",
            &["relation", "symbol", "total", "samples"]
        ),
        json!([
            ["caller", "entry", 17000, null],
            ["caller", "walk", 17000, null],
            ["caller", "[too deep]", 900, null],
            ["self", "walk", 17900, 5900],
            ["callee", "walk", 17000, null],
            ["callee", "lock", 12000, null]
        ])
    );
}

#[test]
fn counted_calls_are_exact() {
    let folder = Folder::with(&captures::calls(Mode::CallCount));
    assert_eq!(
        folder.kprof("report"),
        "     calls        %  image      symbol
5000000007  100.00%  ext4       lookup
        40    0.00%  vmlinux    lock
"
    );
    let folder = Folder::with(&captures::calls(Mode::Annotated));
    assert_eq!(
        columns(&folder, "", &["symbol", "samples", "calls"]),
        json!([
            ["lookup", 6_000_000_000u64, 5_000_000_007u64],
            ["lock", 70000, 40],
            ["idle", 5, null]
        ])
    );
    let folder = Folder::with(&captures::calls(Mode::CallGraph));
    assert_eq!(
        columns(&folder, "--callers lock", &["relation", "symbol", "calls"]),
        json!([
            ["caller", "lookup", 30],
            ["caller", "write", 10],
            ["self", "lock", 40]
        ])
    );
    assert_eq!(
        folder.kprof("report --arcs"),
        "     calls        %  image      caller  image      symbol
5000000007  100.00%  vmlinux    read    ext4       lookup
        30    0.00%  ext4       lookup  vmlinux    lock
        10    0.00%  vmlinux    write   vmlinux    lock
"
    );
}

#[test]
fn sleeps_are_listed_by_process_and_stack() {
    let folder = Folder::with(&captures::sleeps());
    assert_eq!(
        folder.kprof("report"),
        "  count  asleep ms  waiting ms        %      pid  process    image      symbol
      4     40.000       1.000   82.00%       42  cat        m          nap
            schedule
            schedule_timeout
            nap [m]
            entry
     20      0.000       9.000   18.00%       43  dd         vmlinux    copy
            schedule
            copy
            entry
"
    );
    assert_eq!(
        columns(
            &folder,
            "--by process --measure count",
            &["pid", "samples", "count", "asleep_ns", "waiting_ns"]
        ),
        json!([
            [43, 20, 20, 0, 9_000_000],
            [42, 4, 4, 40_000_000, 1_000_000]
        ])
    );
    assert_eq!(
        columns(
            &folder,
            "--callers schedule --measure waiting",
            &["symbol", "waiting_ns"]
        ),
        json!([
            ["copy", 9_000_000],
            ["schedule_timeout", 1_000_000],
            ["schedule", 10_000_000]
        ])
    );
    assert_lines(
        &folder.kprof("report --tree"),
        &["24 40.000 10.000 100.00% vmlinux entry"],
    );
}

#[test]
fn refusals_name_the_fix() {
    let folder = Folder::with(&captures::flat());
    folder.refuses("report --tree", "record with --mode backtrace (-g)");
    folder.refuses("report --callers read", "call-graph");
    folder.refuses("report --sort total", "record with --mode backtrace (-g)");
    Folder::with(&captures::calls(Mode::CallCount))
        .refuses("report --by cpu", "by image or symbol");
    Folder::with(&captures::sleeps()).refuses("report --by cpu", "record with --mode pc");

    let mut builder = Builder::new(Mode::Backtrace);
    builder.sample(&["vfs_read", "poll", "m:poll"], 1);
    let folder = Folder::with(&builder.finish());
    folder.refuses("report --callers vfs_raed", "the nearest are vfs_read");
    folder.refuses("report --callers poll", "any of vmlinux:poll, m:poll");
    assert_eq!(
        columns(&folder, "--callees m:poll", &["image"]),
        json!([["vmlinux"], ["m"]])
    );
}

#[test]
fn hostile_names_stay_text() {
    let mut builder = Builder::new(Mode::Sched);
    builder.task(7, "=\x1b[2J");
    builder.sleep(&["x\nfn=y\x1b", "=cmd,x"], 1, 1, 1);
    let (sleeps, stacks) = (
        Folder::with(&builder.finish()),
        Folder::with(&captures::hostile()),
    );
    for (folder, view) in [
        (&sleeps, ""),
        (&stacks, "--tree"),
        (&stacks, "--arcs"),
        (&stacks, "--callers #*"),
    ] {
        let table = folder.kprof(&format!("report {view}"));
        assert!(
            table.contains("x\\x0afn=y\\x1b") && !table.contains('\x1b'),
            "{table}"
        );
        let csv = folder.kprof(&format!("report {view} --format csv"));
        assert!(
            csv.contains("\"'=cmd,x\"") && !csv.contains('\x1b'),
            "{csv}"
        );
        assert!(json(folder, view).to_string().contains(r"x\nfn=y\u001b"));
    }
}
