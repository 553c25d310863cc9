// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof export --format firefox`, read by the Firefox Profiler's own command line.

use crate::{Folder, captures};
use kprof::model::Mode;
use serde_json::Value;
use std::collections::BTreeMap;

/// The reader's answer to each of `commands`. It keeps a server, which ends with the script.
/// Its `load` gives that only half a second to start, which is too little on a busy machine.
/// A client that comes before the server's socket deletes the session.
fn ask(folder: &Folder, commands: &[&str]) -> Vec<Value> {
    let node = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/node");
    let script = r#"export PROFILER_CLI_SESSION_DIR=$PWD/sessions
        profiler-cli --daemon "$PWD/profile.json" --session one >&2 &
        trap 'kill $!; wait' EXIT
        is_up() { [[ -S sessions/one.sock ]] && profiler-cli status --session one >&2; }
        until is_up; do ((SECONDS < 120)); sleep 0.5; done
        for command; do profiler-cli $command --session one --json; done"#;
    let arguments = [&["--", "bash", "-ec", script, "bash"], commands].concat();
    let output = folder.output(node, &arguments);
    let answers = serde_json::Deserializer::from_str(&output).into_iter();
    answers.map(Result::unwrap).collect()
}

/// Each function's own samples and its total.
fn figures(list: &Value, [name, own, total]: [&str; 3]) -> BTreeMap<String, [u64; 2]> {
    let entry = |row: &Value| {
        let name = row[name].as_str().unwrap().split(' ').next().unwrap();
        (
            name.into(),
            [own, total].map(|key| row[key].as_u64().unwrap()),
        )
    };
    list.as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn its_reader_gives_the_reports_figures() {
    let folder = Folder::with(&captures::stall());
    folder.kprof("export -o profile.json");
    let functions = "thread functions";
    let answers = ask(
        &folder,
        &[
            "thread list --sort index",
            "thread select t-0",
            functions,
            "thread select t-1",
            functions,
            "zoom push 1.19,1.23",
            functions,
        ],
    );
    let threads = answers[0]["threads"].as_array().unwrap().iter();
    let threads = threads.map(|t| {
        format!(
            "{} {} {} {}",
            t["processName"], t["pid"], t["name"], t["tid"]
        )
    });
    assert_eq!(
        Vec::from_iter(threads.map(|line| line.replace('"', ""))),
        ["cat 42 cat 42", "nginx 50 worker 51"]
    );
    for (answer, filters) in [
        (2, "--thread 42"),
        (4, "--thread 51"),
        (6, "--thread 51 --time 1.19-1.23"),
    ] {
        let report = folder.kprof(&format!("report --format json {filters}"));
        let report: Value = serde_json::from_str(&report).unwrap();
        assert_eq!(
            figures(
                &answers[answer]["functions"],
                ["name", "selfSamples", "totalSamples"]
            ),
            figures(&report["rows"], ["symbol", "samples", "total"]),
            "{filters}"
        );
    }
}

#[test]
fn slow_occurrences_are_markers() {
    let folder = Folder::with(&captures::slow_call());
    folder.kprof("export --format firefox -o profile.json");
    let answers = ask(&folder, &["thread select t-0", "thread markers --list"]);
    let marker = &answers[1]["flatMarkers"][0];
    assert_eq!(marker["name"], "xmit [nic]", "{}", answers[1]);
    assert_eq!([&marker["start"], &marker["duration"]], [500, 25]);

    let calls = Folder::with(&captures::calls(Mode::CallGraph));
    calls.refuses("export --format firefox", "needs samples");
}
