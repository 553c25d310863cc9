// SPDX-License-Identifier: MIT OR Apache-2.0
//! A capture of each mode, small enough to add up by hand.

use kprof::model::{Builder, Capture, Mode, StackEnd, StackId};

/// 100,000 samples. `walk` recurses, `lock` has three callers, and three walks end early.
pub fn stacks() -> Capture {
    let mut builder = Builder::new(Mode::Backtrace);
    builder.task(42, "cat");
    builder.sample(&["entry", "read", "ext4:lookup", "lock"], 70_000);
    builder
        .sample(&["entry", "read+9", "ext4:lookup", "lock+4"], 1_000)
        .cpu = 1;
    builder.sample(&["entry", "read"], 9_000);
    builder.sample(&["entry", "walk", "walk", "walk", "lock"], 12_000);
    builder.sample(&["entry", "walk", "walk"], 5_000);
    let broken = builder.sample(&["ext4:lookup", "lock"], 2_000).stack;
    let deep = builder.sample(&["walk"], 900).stack;
    builder.sample(&["lock"], 100).stack = StackId::NONE;
    let mut capture = builder.finish();
    capture.stacks[broken.0 as usize].end = StackEnd::Broken;
    capture.stacks[deep.0 as usize].end = StackEnd::TooDeep;
    capture
}

/// More calls than 32 bits hold, and in `annotated` mode more samples than one bin does.
pub fn calls(mode: Mode) -> Capture {
    let mut builder = Builder::new(mode);
    for (caller, callee, calls) in [
        ("read", "ext4:lookup", 5_000_000_000),
        ("read+8", "ext4:lookup", 7),
        ("ext4:lookup", "lock", 30),
        ("write", "lock", 10),
    ] {
        builder.arc((mode != Mode::CallCount).then_some(caller), callee, calls);
    }
    if mode == Mode::Annotated {
        builder.sample(&["ext4:lookup"], 6_000_000_000);
        builder.sample(&["lock"], 70_000);
        builder.sample(&["idle"], 5);
    }
    builder.finish()
}

pub fn sleeps() -> Capture {
    let mut builder = Builder::new(Mode::Sched);
    builder.task(42, "cat");
    builder.sleep(
        &["entry", "m:nap", "schedule_timeout", "schedule"],
        3,
        30_000_000,
        1_000_000,
    );
    builder.sleep(
        &["entry", "m:nap+4", "schedule_timeout", "schedule"],
        1,
        10_000_000,
        0,
    );
    builder.task(43, "dd");
    builder.sleep(&["entry", "copy", "schedule"], 20, 0, 9_000_000);
    builder.finish()
}

pub fn flat() -> Capture {
    let mut builder = Builder::new(Mode::Pc);
    builder.sample(&["read"], 3);
    builder.sample(&["ext4:read"], 4);
    builder.finish()
}

/// A sample in each of eight functions whose names are some format's syntax.
pub fn hostile() -> Capture {
    let mut builder = Builder::new(Mode::Backtrace);
    builder.task(7, "\x1b[2J\"<b>");
    let long = "é".repeat(600);
    let names = [
        "a;b 12",
        "</script>&\"",
        "=cmd,x",
        "x\nfn=y\x1b",
        "(1) z\u{ffff}",
        " ",
        &long,
    ];
    builder.sample(&["# root"], 1);
    for name in names {
        builder.sample(&["# root", name], 1);
    }
    builder.finish()
}
