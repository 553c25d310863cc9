// SPDX-License-Identifier: MIT OR Apache-2.0
//! What `kprof export` writes and refuses.

use crate::{Folder, captures};
use kprof::model::{Builder, ImageId, Location, Mode, Symbol};
use kprof::query::{Profile, Selection};
use std::io::Read;

#[test]
fn folded_merges_call_sites_and_marks_unfinished_walks() {
    assert_eq!(
        Folder::with(&captures::stacks()).kprof("export --format folded"),
        "\
[broken stack];lookup [ext4];lock 2000
[no stack];lock 100
[too deep];walk 900
entry;read 9000
entry;read;lookup [ext4];lock 71000
entry;walk;walk 5000
entry;walk;walk;walk;lock 12000
"
    );
}

#[test]
fn folded_sleeps_weigh_what_is_asked() {
    let folder = Folder::with(&captures::sleeps());
    let (copy, nap) = (
        "entry;copy;schedule",
        "entry;nap [m];schedule_timeout;schedule",
    );
    for (flags, expected) in [
        ("", format!("{copy} 9000000\n{nap} 41000000\n")),
        ("--measure count", format!("{copy} 20\n{nap} 4\n")),
        ("--measure asleep", format!("{nap} 40000000\n")),
        (
            "--measure waiting",
            format!("{copy} 9000000\n{nap} 1000000\n"),
        ),
    ] {
        assert_eq!(
            folder.kprof(&format!("export --format folded {flags}")),
            expected
        );
    }
}

#[test]
fn hostile_names_are_not_folded_syntax() {
    let folded = Folder::with(&captures::hostile()).kprof("export --format folded");
    let leaves: Vec<_> = folded
        .lines()
        .map(|line| line.strip_prefix("\\x23 root").unwrap())
        .collect();
    assert_eq!(
        leaves[..7],
        [
            " 1",
            ";(1) z\\u{ffff} 1",
            ";</script>&\" 1",
            ";=cmd,x 1",
            ";[unnamed] 1",
            ";a:b_12 1",
            ";x\\x0afn=y\\x1b 1"
        ]
    );
}

#[test]
fn a_capture_without_the_data_names_the_mode_to_record_with() {
    let stacks = "record with --mode backtrace (-g) or --mode sched";
    for (capture, flags, message) in [
        (captures::flat(), "folded", stacks),
        (captures::calls(Mode::CallGraph), "flamegraph", stacks),
        (captures::sleeps(), "gmon", "record with --mode annotated"),
        (
            captures::stacks(),
            "folded --measure asleep",
            "record with --mode sched",
        ),
        (
            Builder::new(Mode::Backtrace).finish(),
            "flamegraph",
            "nothing to draw",
        ),
    ] {
        let folder = Folder::with(&capture);
        std::fs::write(folder.path("out"), "earlier").unwrap();
        folder.refuses(&format!("export -o out --format {flags}"), message);
        assert_eq!(std::fs::read(folder.path("out")).unwrap(), b"earlier");
    }
}

#[test]
fn an_export_never_replaces_its_capture() {
    let folder = Folder::with(&captures::stacks());
    folder.refuses("export --format folded -o ./kprof.data", "is a capture");
    folder.kprof("report");
}

#[test]
fn gmon_refuses_counts_that_would_fill_a_disk() {
    let mut builder = Builder::new(Mode::Pc);
    builder.sample(&["a"], u64::MAX);
    Folder::with(&builder.finish()).refuses(
        "export --format gmon -o out",
        "more samples than gmon.out can hold",
    );
}

#[test]
fn pprof_is_the_same_wherever_the_kernel_lay() {
    let encode = |slide: u32| {
        let mut builder = Builder::new(Mode::Backtrace);
        builder.sample(&["read", "ext4:lookup+3"], 1);
        let places = [(ImageId::UNKNOWN, 0), (ImageId::BPF, 0), (ImageId::BPF, 64)];
        for (image, offset) in places {
            builder.sample(&["read", "read"], 1).location = Location::new(image, slide + offset);
        }
        let mut capture = builder.finish();
        let program = |offset| Symbol {
            offset,
            size: 8,
            padding: 0,
            name: "bpf_prog".into(),
        };
        capture.image_mut(ImageId::BPF).symbols = vec![program(slide), program(slide + 64)];
        for image in &mut capture.images {
            image.runtime_base = 0xffff_ffff_0000_0000 + u64::from(slide);
            image.link_base = image.runtime_base;
        }
        let (mut gzipped, mut plain) = (Vec::new(), Vec::new());
        kprof::render::export::pprof::write(
            &Selection::all(&Profile::new(&capture)),
            kprof::render::export::pprof::Reader::Tool,
            &mut gzipped,
        )
        .unwrap();
        flate2::read::GzDecoder::new(&gzipped[..])
            .read_to_end(&mut plain)
            .unwrap();
        plain
    };
    let plain = encode(0xa100_0000);
    assert!(plain.windows(8).any(|bytes| bytes == b"bpf_prog"));
    assert_eq!(plain, encode(0xb720_0000));
}
