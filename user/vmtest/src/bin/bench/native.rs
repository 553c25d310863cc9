// SPDX-License-Identifier: MIT OR Apache-2.0
//! Times commands on the host, among Debian's perf and readprofile.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use vmtest::checkout;

pub const METHOD: &str = "natively, in CPU time (user plus system), the best of several turns";

/// A folder under `build/bench`, which keeps a benchmark's files until it next runs.
pub struct Folder(pub PathBuf);

/// The least that a command took.
pub struct Usage {
    pub ms: f64,
    pub peak_mib: f64,
}

impl Folder {
    pub fn new(name: &str) -> Self {
        let path = checkout().join("build/bench").join(name);
        if path.exists() {
            fs::remove_dir_all(&path).expect("the last run's files should go");
        }
        fs::create_dir_all(&path).expect("build/ should be writable");
        Self(path)
    }

    pub fn kib(&self, file: &str) -> f64 {
        let metadata = self.0.join(file).metadata();
        metadata.expect("the file should have been made").len() as f64 / 1024.0
    }

    /// Runs a bash script here, with the release build of the tools, and gives its output.
    pub fn run(&self, script: &str) -> String {
        let output = Command::new(checkout().join("scripts/peers"))
            .args(["--timing", "--", "bash", "-euc"])
            .arg(format!("PATH=$0:$PATH\n{script}"))
            .arg(checkout().join("user/target/release"))
            .env_remove("DEBUGINFOD_URLS")
            .current_dir(&self.0)
            .output()
            .expect("scripts/peers should start");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\nfailed: {said}");
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// Runs the commands in turns. Each comes with how often a turn repeats it, since the clock
    /// counts whole milliseconds. A first run warms the page cache, gives the peak memory, and
    /// leaves the output of command `n` in `n.out`.
    pub fn race<const N: usize>(&self, turns: u32, commands: [(&str, u32); N]) -> [Usage; N] {
        let (mut first, mut turn) = (String::new(), String::new());
        for (n, (command, repeats)) in commands.iter().enumerate() {
            first += &format!("command time -f %M -o {n}.kib {command} >{n}.out\n");
            turn += &format!(
                "{{ time for ((i = 0; i < {repeats}; i++)); do {command} &>/dev/null; done; }} \
                 2>>{n}.times\n"
            );
        }
        self.run(&format!(
            "rm -f ./*.times; TIMEFORMAT='%3U %3S'\n{first}for _ in {{1..{turns}}}; do {turn}done"
        ));
        let least = |file: String| {
            let number = |word: &str| word.parse::<f64>().expect("time prints numbers");
            let sum = |line: &str| line.split(' ').map(number).sum();
            let text = self.text(&file);
            text.lines().map(sum).fold(f64::INFINITY, f64::min)
        };
        std::array::from_fn(|n| Usage {
            ms: least(format!("{n}.times")) * 1000.0 / f64::from(commands[n].1),
            peak_mib: least(format!("{n}.kib")) / 1024.0,
        })
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).expect("the file should have been made")
    }
}
