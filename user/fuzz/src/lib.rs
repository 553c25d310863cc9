// SPDX-License-Identifier: MIT OR Apache-2.0
//! What the targets share. Whatever a parser accepts must also be fit for every view.

use kprof::capture::Capture;
use kprof::export::{callgrind, folded, gmon::Gmon, pprof};
use kprof::merge::Sum;
use kprof::profile::{Direction, Profile};
use kprof::report::{self, Format, Graph, Key, Options, Report, Sleeps, View};
use std::io::sink;

/// Puts a capture through one view, picked by `choice`. A view may refuse it, and must not panic.
pub fn show(capture: &Capture, choice: u8) {
    let profile = Profile::new(capture);
    let Ok(measure) = profile.measure(None) else {
        return;
    };
    let format = [Format::Table, Format::Json, Format::Csv][usize::from(choice / 16 % 3)];
    let (out, plain) = (&mut sink(), Options::default());
    let flat =
        |options| drop(Report::new(&profile, &options).map(|r| r.write(&mut sink(), format)));
    let graph = |view| {
        drop(Graph::new(&profile, view, &plain, measure).map(|g| g.write(&mut sink(), format)))
    };
    report::capture_warnings(capture);
    capture.run.as_ref().map(report::summary);
    match choice % 16 {
        0 => flat(Options {
            details: true,
            ..Options::default()
        }),
        1 => flat(Options {
            by: vec![Key::Image, Key::Cpu, Key::Process, Key::Context],
            ..Options::default()
        }),
        2 => graph(View::Tree(Direction::TopDown)),
        3 => graph(View::Tree(Direction::BottomUp)),
        4 => graph(View::Arcs),
        5 => graph(View::Around("poll")),
        6 => drop(Sleeps::new(&profile, &plain, measure).map(|s| s.write(out, format))),
        7 => drop(folded::write(&profile, measure, out)),
        8 => drop(pprof::write(&profile, pprof::Unit::CpuTime, out)),
        9 => drop(callgrind::write(&profile, out)),
        10 => drop(Gmon::new(&profile).map(|gmon| gmon.write_symbols(out))),
        11 => drop(report::kernprof::write(out, &profile)),
        12 => drop(report::readprofile::write(
            out,
            &profile,
            Default::default(),
        )),
        13 => {
            let again = capture.to_bytes().map(|bytes| Capture::from_bytes(&bytes));
            let again = again.expect("saving").expect("reading what was saved");
            assert_eq!(again.samples(), capture.samples());
        }
        14 => {
            let mut sum = Sum::default();
            let added = sum.add(capture).and_then(|()| sum.add(capture));
            if let Ok(twice) = added.and_then(|()| sum.finish()) {
                assert_eq!(twice.samples(), 2 * capture.samples());
                show(&twice, 13);
            }
        }
        _ => flat(Options::default()),
    }
}
