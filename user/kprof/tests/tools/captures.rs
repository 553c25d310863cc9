// SPDX-License-Identifier: MIT OR Apache-2.0
//! Capture files: what they keep, how they fail, and how large they are.

use crate::support::{Dice, Folder, MAP, TABLE};
use kprof::format::{Error, Output};
use kprof::model::*;
use kprof::query::{self, Profile, Query, Selection};
use kprof::render::{self, Format};
use std::os::unix::fs::PermissionsExt;

/// Written by the first release. It must never be regenerated.
const VERSION_1: &[u8] = include_bytes!("../data/version-1.kprof");

/// What `VERSION_1` holds: something in every table.
fn everything() -> Capture {
    let mut builder = Builder::new(Mode::Backtrace);
    builder.task(42, "cat");
    let row = builder.sample(&["ksys_read+9", "vfs_read+20", "ext4:ext4_read+4"], 70);
    (row.values[Metric::Interrupts], row.cpu, row.slice) = (35, 3, 2);
    builder.sample(&["net_rx_action"], 20).context = Context::SOFTIRQ.irqs_off();
    builder.sample(&[], 10).location = Location::user(0x7f00_1234_5678);
    builder.arc(Some("ksys_read+9"), "vfs_read", 1 << 40);
    builder.sleep(&["ksys_read+9", "schedule"], 0, 5_000_000, 7_000);
    let mut capture = builder.finish();
    capture.machine.kernel_release = "7.3.8".into();
    capture.images[5].build_id = Some("0123456789abcdef".into());
    capture.images[5].runtime_base = 0xffff_ffff_c010_0000;
    capture.images[5].symbols[0].size -= 16;
    capture.images[1].symbols[0].size -= 16;
    capture.images[1].symbols[1].padding = 16;
    let mut rows = Vec::from_iter(capture.tables[0].rows());
    rows.sort();
    capture.tables[0] = capture.tables[0].with_rows(rows);
    capture
}

#[test]
fn a_capture_keeps_everything() {
    let bytes = everything().to_bytes().unwrap();
    assert_eq!(Capture::from_bytes(&bytes), Ok(everything()));
}

#[test]
fn version_1_stays_readable() {
    assert_eq!(Capture::from_bytes(VERSION_1), Ok(everything()));
    let folder = Folder::new();
    folder.write("kprof.data", VERSION_1);
    let expected = ["ext4_read=70", "net_rx_action=20", "cat[42]=10"];
    assert_eq!(folder.rows("kprof-read -p kprof.data")[..3], expected);
    assert_eq!(
        folder.rows("gzip <kprof.data | kprof-read -p -")[..3],
        expected
    );
}

/// `VERSION_1` with a field of its header changed, and that header's checksum put right.
fn with_header(offset: usize, field: &[u8]) -> Vec<u8> {
    let mut bytes = VERSION_1.to_vec();
    bytes[offset..][..field.len()].copy_from_slice(field);
    let crc = crc32fast::hash(&bytes[..32]);
    bytes[32..36].copy_from_slice(&crc.to_le_bytes());
    bytes
}

#[test]
fn cut_damaged_newer_and_oversized_are_told_apart() {
    for len in 1..VERSION_1.len() {
        assert_eq!(Capture::from_bytes(&VERSION_1[..len]), Err(Error::Cut(len)));
    }
    for at in 8..VERSION_1.len() {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] ^= 0x10;
        assert!(
            matches!(Capture::from_bytes(&bytes), Err(Error::Damaged(_))),
            "byte {at}"
        );
    }
    let folder = Folder::new();
    for (bytes, words) in [
        (VERSION_1[..100].to_vec(), "cut short"),
        ([VERSION_1, b"x"].concat(), "damaged"),
        (with_header(8, &[2]), "version 2, newer"),
        (with_header(24, &(2u64 << 30).to_le_bytes()), "limit"),
        (with_header(24, &10u64.to_le_bytes()), "damaged"),
    ] {
        folder.write("kprof.data", bytes);
        folder.refuses("kprof report", &["kprof.data", words]);
    }
    folder.refuses(
        "truncate -s 257M kprof.data; kprof report",
        &["limit of 256 MiB"],
    );
    folder.refuses("rm kprof.data; kprof report", &["kprof record"]);
}

#[test]
fn sections_from_a_later_release_are_skipped() {
    let mut sections = zstd::decode_all(&VERSION_1[36..]).unwrap();
    sections.extend([99, 2, 0xff, 0xff]);
    assert_eq!(Capture::from_sections(&sections), Ok(everything()));
}

#[test]
fn damage_behind_the_checksums_never_panics() {
    let sections = zstd::decode_all(&VERSION_1[36..]).unwrap();
    // Nearly all of the bytes are JSON, so the tables after it get a turn of their own.
    let (facts, tables) = sections.split_at(sections.len() - 220);
    let query = Query {
        details: true,
        ..Query::default()
    };
    let (mut dice, mut accepted) = (Dice(2), 0);
    for _ in 0..2000 {
        for damaged in [
            dice.damage(&sections),
            [facts, &dice.damage(tables)].concat(),
        ] {
            let Ok(capture) = Capture::from_sections(&damaged) else {
                continue;
            };
            let profile = Profile::new(&capture);
            let selection = Selection::all(&profile);
            let grid = query::run(&selection, &query).unwrap();
            assert_eq!(grid.hidden, Some(0));
            render::write_report(&mut Vec::new(), &selection, grid, Format::Json).unwrap();
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_stack_past_the_limit_is_refused() {
    for (frames, fits) in [(MAX_DEPTH, true), (MAX_DEPTH + 2, false)] {
        let mut builder = Builder::new(Mode::Backtrace);
        builder.sample(&vec!["f"; frames], 1);
        let bytes = builder.finish().to_bytes().unwrap();
        assert_eq!(Capture::from_bytes(&bytes).is_ok(), fits);
    }
}

#[test]
fn saving_is_private_and_keeps_the_old_file() {
    let folder = Folder::new();
    let path = folder.path("out");
    folder.write("out", "earlier");
    let output = Output::new(&path).unwrap();
    assert_eq!(folder.ok("ls -A"), "map\nout\nprofile\n");
    output.save(&everything()).unwrap();
    assert_eq!(
        folder.ok("ls -A; cat out.old"),
        "map\nout\nout.old\nprofile\nearlier"
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    folder.refuses(
        "kprof record -o missing/out -- touch ran",
        &["cannot write missing/out"],
    );
    folder.refuses("kprof record -o . -- touch ran", &["directory"]);
    folder.refuses("kprof record -- ./no-such-command", &["cannot run"]);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_map_names_a_capture_that_lacks_symbols_unless_it_is_of_another_build() {
    let mut capture = Builder::new(Mode::Pc).finish();
    let kernel = capture.image_mut(ImageId::VMLINUX);
    kernel.text_size = 256;
    kernel.build_id = Some("0123456789abcdef".into());
    kernel.symbol_error = Some("hidden".into());
    capture.tables[0] =
        capture.tables[0].with_rows([(15, 10), (16, 100), (47, 1000)].map(|(offset, weight)| {
            Row {
                location: Location::new(ImageId::VMLINUX, offset),
                values: [(Metric::Samples, weight)].into(),
                ..Row::default()
            }
        }));
    let folder = Folder::new();
    folder.write("kprof.data", capture.to_bytes().unwrap());
    assert_eq!(folder.rows("kprof report"), ["[unknown]=1110"]);
    folder
        .run("kprof report")
        .assert_says(&["vmlinux has no symbols: hidden"]);
    assert_eq!(folder.ok("kprof report -m map"), TABLE);
    crate::maps::link_vmlinux(&folder, "0123456789abcdef");
    assert_eq!(folder.ok("kprof report -m vmlinux"), TABLE);
    crate::maps::link_vmlinux(&folder, "fedcba9876543210");
    folder.refuses(
        "kprof report -m vmlinux",
        &["0123456789abcdef", "fedcba9876543210", "256"],
    );

    // The same size of text proves nothing.
    let symbols = kprof::symbols::KernelSymbols::read(&folder.path("map")).unwrap();
    symbols.name(&mut capture).unwrap();
    folder.write("kprof.data", capture.to_bytes().unwrap());
    folder.write("map", MAP.replace("10 t beta", "14 t beta"));
    folder.refuses(
        "kprof report -m map",
        &["another build", "beta at _stext+0x10"],
    );
}

/// A million samples, spread far more evenly than real ones and so harder to pack.
fn large(mode: Mode, rows: usize, depth: usize) -> Capture {
    let mut dice = Dice(3);
    let mut builder = Builder::new(mode);
    for row in 0..rows {
        if row % (rows / 20) == 0 {
            builder.task(row as u32, "worker");
        }
        let mut function = 0;
        let mut chain: Vec<_> = (0..depth)
            .map(|_| {
                function = (function * 3 + dice.below(3) + 1) % 4000;
                format!("subsystem_function_{function}+9")
            })
            .collect();
        chain.push(format!(
            "subsystem_function_{}+{}",
            dice.below(4000),
            dice.below(16) * 5
        ));
        let chain: Vec<_> = chain.iter().map(String::as_str).collect();
        let weight = 1 + dice.below(2_000_000 / rows);
        builder.sample(&chain, weight as u64).cpu = dice.below(4) as u16;
    }
    builder.finish()
}

#[test]
fn a_million_samples_take_a_fiftieth_of_perfs_file() {
    for (capture, limit) in [
        (large(Mode::Pc, 100_000, 0), 640_000),
        (large(Mode::Backtrace, 50_000, 15), 2_300_000),
    ] {
        assert!(capture.samples() >= 1_000_000);
        let size = capture.to_bytes().unwrap().len();
        assert!(size <= limit, "{size} bytes");
    }
}
