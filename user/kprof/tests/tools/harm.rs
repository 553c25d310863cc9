// SPDX-License-Identifier: MIT OR Apache-2.0
//! What must not be touched, left behind or used up.

use crate::slices::server;
use crate::support::{Dice, Folder};
use kprof::model::{Builder, Capture, Mode};
use std::io::Read;
use std::process::{Command, Stdio};

/// `stacks` distinct ones, of a few thousand functions.
fn large(stacks: usize) -> Capture {
    let (mut dice, mut builder) = (Dice(5), Builder::new(Mode::Backtrace));
    builder.task(1, "worker");
    for _ in 0..stacks {
        let chain = Vec::from_iter((0..12).map(|_| format!("f{}", dice.below(3000))));
        builder.sample(&Vec::from_iter(chain.iter().map(String::as_str)), 1);
    }
    builder.finish()
}

/// A capture file around some sections.
fn file_of(sections: &[u8]) -> Vec<u8> {
    let packed = zstd::bulk::compress(sections, 1).unwrap();
    let mut header = b"KPROFCAP\x01\0\0\0".to_vec();
    header.extend(crc32fast::hash(&packed).to_le_bytes());
    header.extend(
        [packed.len(), sections.len()]
            .map(usize::to_le_bytes)
            .concat(),
    );
    header.extend(crc32fast::hash(&header).to_le_bytes());
    [header, packed].concat()
}

/// Short sections, each a kind and its contents.
fn sections(all: &[(u8, &[u8])]) -> Vec<u8> {
    all.iter()
        .flat_map(|(kind, bytes)| [&[*kind, bytes.len() as u8], *bytes].concat())
        .collect()
}

#[test]
fn another_drivers_device_is_not_opened() {
    let folder = Folder::new();
    // Opening /dev/tty without a terminal fails in its own way, which would show.
    for line in [
        "kprof report /dev/tty",
        "kprof-read -r -p /dev/tty",
        "kprof report profile -m /dev/tty",
        "kprof merge /dev/tty -o out",
    ] {
        folder.refuses(
            &format!("setsid -w {line}"),
            &["/dev/tty", "is a device, and not kprof's"],
        );
    }
}

#[test]
fn nothing_but_a_capture_replaces_a_capture() {
    let folder = Folder::with(&server());
    folder.ok("cp kprof.data copy");
    for line in ["kprof -i -o kprof.data", "kprof -g -o kprof.data"] {
        folder.refuses(line, &["kprof.data is a capture"]);
    }
    folder.ok("cmp kprof.data copy");
}

#[test]
fn an_interrupted_export_leaves_nothing() {
    let status = Folder::with(&large(30_000)).ok(
        "mkdir out; kprof export -o out/x.svg --format flamegraph &
         is_writing() { [[ $(ls -l /proc/$!/fd) == */out/* ]]; }
         until is_writing && sleep 0.05 && is_writing; do kill -0 $!; done
         kill $!; wait $! || echo $?; ls -A out",
    );
    assert_eq!(status, "143\n");
}

#[test]
fn a_lack_of_memory_is_called_that() {
    let (folder, mut dice) = (Folder::new(), Dice(7));
    // A section from a later release, of 200 MiB, that packs no better than a real one may.
    let mut sections = vec![0; 9 + (200 << 20)];
    sections[..9].copy_from_slice(b"\0\x02{}\x63\x80\x80\x80\x64");
    sections[9..][..1 << 20].fill_with(|| dice.below(256) as u8);
    folder.write("kprof.data", file_of(&sections));
    folder.refuses("ulimit -v 150000; kprof report", &["not enough memory"]);
    folder.ok("kprof report");

    sections[9..][..1 << 20].fill(0);
    folder.write("kprof.data", file_of(&sections));
    folder.refuses("kprof report", &["limit of 1000 times its size"]);
}

#[test]
fn a_limit_has_its_name_and_its_number() {
    let folder = Folder::new();
    folder.write(
        "kprof.data",
        file_of(&sections(&[(0, b"{}"), (5, &[0xff, 0xff, 0xff, 0x7f])])),
    );
    folder.refuses("kprof report", &["limit of 65536 entries in a table"]);
    let error = Capture::from_sections(&sections(&[(0, b"{}"), (5, &[0xff, 0xff, 0xff, 0x7f])]));
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("limit of 33554432 stacks")
    );
}

/// The most memory that a command has had by the time that it has written its first `bytes`.
fn peak_kib(folder: &Folder, arguments: &str, bytes: usize) -> u64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kprof"));
    command
        .args(arguments.split(' '))
        .current_dir(folder.path(""))
        .stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut vec![0; bytes])
        .unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    peak.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn pprof_takes_at_most_twice_a_reports_memory() {
    let folder = Folder::with(&large(100_000));
    // Each is stopped by a full pipe, shortly before its end.
    let report = peak_kib(&folder, "report --format json", 1);
    let size: usize = folder
        .ok("kprof export --format pprof | wc -c")
        .trim()
        .parse()
        .unwrap();
    let pprof = peak_kib(&folder, "export --format pprof", size - (200 << 10));
    assert!(pprof <= 2 * report, "{pprof} KiB against {report}");
}

#[test]
fn what_a_file_lacks_is_empty_or_0_and_what_it_adds_is_newer() {
    let folder = Folder::new();
    let facts = |mode| format!(r#"{{"run":{{"settings":{{"mode":"{mode}"}}}}}}"#);
    // One location, and one row that ends after its 7 interrupts.
    let rows = [&[1][..], &[1, 0].repeat(7), &[1, 7]].concat();
    let file = |mode| {
        file_of(&sections(&[
            (0, facts(mode).as_bytes()),
            (4, &[1, 1, 5]),
            (7, &rows),
        ]))
    };
    folder.write("kprof.data", file("pc"));
    assert_eq!(folder.rows("kprof report"), ["[unknown]=7"]);
    folder.write("kprof.data", file("telepathy"));
    folder.refuses("kprof report", &["from a newer kprof", "mode telepathy"]);
    for list in ["events", "targets"] {
        let facts = format!(r#"{{"run":{{"settings":{{"{list}":[{{"kind":"dream"}}]}}}}}}"#);
        folder.write("kprof.data", file_of(&sections(&[(0, facts.as_bytes())])));
        folder.refuses("kprof report", &["from a newer kprof", "dream"]);
    }
}
