// SPDX-License-Identifier: MIT OR Apache-2.0
//! A script written against a release keeps working.
//!
//! `tests/data/0.1.0` holds captures that the release made, by the script `record` beside this
//! file. The files in `expected` hold commands, each with what the release answered:
//!
//! ```text
//! $ kprof report pc.kprof --by cpu
//! samples        %  cpu
//!     120  100.00%    0
//! [exit 0]
//! ```
//!
//! bash runs each command among the captures. Standard output and the exit status must stay as
//! they are, and standard error is free to change. [`json`] and [`exports`] say what counts in the
//! formats that are not compared byte for byte. Lines between cases that start with `#` are
//! comments: where a released answer is wrong, correct it and say so there.
//!
//! To add a case, write its `$` line, and let the release's own programs answer:
//!
//! ```text
//! KPROF_RELEASE=FOLDER cargo test --test released -- --ignored
//! ```
//!
//! This test uses nothing of the library, so that no change there can change what it expects.

mod cases;
mod exports;
mod json;
mod pprof;

use cases::{Answer, Case};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// The most differences to show for one case.
const SHOWN: usize = 12;

fn files_in(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// A folder with copies of the captures, and with the programs under test.
struct Workspace(TempDir);

impl Workspace {
    fn new(kprof: &Path, kprof_read: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in files_in("tests/data/0.1.0") {
            fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        let bin = folder.path().join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(kprof, bin.join("kprof")).unwrap();
        symlink(kprof_read, bin.join("kprof-read")).unwrap();
        symlink(kprof_read, bin.join("readprofile")).unwrap();
        Self(folder)
    }

    /// Gives the answer, with any export decoded, and standard error.
    fn run(&self, command: &str) -> (Answer, String) {
        let folder = self.0.path();
        let path = std::env::var("PATH").unwrap();
        let output = Command::new("bash")
            .args(["--norc", "-o", "pipefail", "-c", command])
            .current_dir(folder)
            .env_clear()
            .env("PATH", format!("{}/bin:{path}", folder.display()))
            .env("HOME", folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let answer = Answer {
            output: exports::decode(&output.stdout)
                .unwrap_or_else(|error| format!("cannot decode the output: {error}\n")),
            status: output.status.code().unwrap_or(-1),
        };
        (answer, String::from_utf8_lossy(&output.stderr).into())
    }
}

/// The lines that a shortest edit removes and adds.
fn changed_lines(expected: &str, actual: &str) -> Vec<String> {
    if expected == actual {
        return Vec::new();
    }
    let [old, new] = [expected, actual].map(|text| Vec::from_iter(text.split('\n')));
    // The length of the longest common subsequence of old[i..] and new[j..].
    let mut common = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let matched = common[i + 1][j + 1] + u32::from(old[i] == new[j]);
            common[i][j] = matched.max(common[i + 1][j]).max(common[i][j + 1]);
        }
    }
    let (mut i, mut j, mut changes) = (0, 0, Vec::new());
    while i < old.len() || j < new.len() {
        if old.get(i) == new.get(j) {
            (i, j) = (i + 1, j + 1);
        } else if i < old.len() && common[i + 1][j] == common[i][j] {
            changes.push(format!("-{}", old[i]));
            i += 1;
        } else {
            changes.push(format!("+{}", new[j]));
            j += 1;
        }
    }
    changes
}

/// Gives the number of cases in a file, and a description of each that fails.
fn check(file: &Path) -> (usize, Vec<String>) {
    let workspace = Workspace::new(
        env!("CARGO_BIN_EXE_kprof").as_ref(),
        env!("CARGO_BIN_EXE_kprof-read").as_ref(),
    );
    let cases = cases::read(file);
    let mut reports = json::Reports::default();
    let mut differences = |case: &Case| {
        let Some(expected) = &case.answer else {
            return vec!["the case has no answer yet".to_owned()];
        };
        let (actual, stderr) = workspace.run(&case.command);
        let mut found = match reports.read(&expected.output) {
            Some(report) => json::differences(&report, &actual.output),
            None => changed_lines(&expected.output, &actual.output),
        };
        if actual.status != expected.status {
            let (now, released) = (actual.status, expected.status);
            found.insert(0, format!("exit {now}, not {released}: {}", stderr.trim()));
        }
        found
    };
    let mut failures = Vec::new();
    for case in &cases {
        let mut found = differences(case);
        if found.len() > SHOWN {
            let more = found.split_off(SHOWN).len();
            found.push(format!("and {more} more"));
        }
        if !found.is_empty() {
            let (place, found) = (file.display(), found.join("\n    "));
            let Case { line, command, .. } = case;
            failures.push(format!("{place}:{line}\n  $ {command}\n    {found}\n"));
        }
    }
    (cases.len(), failures)
}

#[test]
fn commands_answer_as_released() {
    let files = files_in("tests/released/expected");
    let (counts, failures): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let threads = Vec::from_iter(files.iter().map(|file| scope.spawn(|| check(file))));
        let results = threads.into_iter().map(|thread| thread.join().unwrap());
        results.unzip()
    });
    assert!(!counts.is_empty() && !counts.contains(&0), "no cases");
    let failures = failures.concat();
    assert!(
        failures.is_empty(),
        "{}\n{} of {} cases differ from the release (-released, +now)",
        failures.join("\n"),
        failures.len(),
        counts.iter().sum::<usize>()
    );
}

/// Answers that are there already stay as they are. A case that the release refuses is dropped.
#[test]
#[ignore = "writes the expected files; KPROF_RELEASE names the folder of a release's programs"]
fn answer_new_cases() {
    let release = std::env::var("KPROF_RELEASE").expect("KPROF_RELEASE should name a folder");
    let program = |name| Path::new(&release).join(name).canonicalize().unwrap();
    for file in files_in("tests/released/expected") {
        let workspace = Workspace::new(&program("kprof"), &program("kprof-read"));
        let mut reports = json::Reports::default();
        let mut cases = cases::read(&file);
        cases.retain_mut(|case| {
            if let Some(answer) = &case.answer {
                reports.read(&answer.output);
                return true;
            }
            let (mut answer, stderr) = workspace.run(&case.command);
            if answer.status != 0 && answer.output.is_empty() {
                eprintln!("dropped: {}\n  {}", case.command, stderr.trim());
                return false;
            }
            answer.output = reports.write(&answer.output).unwrap_or(answer.output);
            case.answer = Some(answer);
            true
        });
        cases::write(&file, &cases);
    }
}
