// SPDX-License-Identifier: MIT OR Apache-2.0
//! Booting a guest.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::{CRASHES, Output, on_soak_kernel};

const PRELUDE: &str = r#"
set -Eeuo pipefail
trap 'echo "failed with status $?: $BASH_COMMAND" >&2' ERR
section() { printf '\n@@ %s\n' "$1"; }
fails() {
    local status=0
    "$@" 2>&1 || status=$?
    echo "status $status"
    ((status)) || { echo "did not fail: $*" >&2; exit 1; }
}
"#;

/// The top of the source tree.
pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn script() -> Command {
    let mut command = Command::new(checkout().join("scripts/vm"));
    command.stdin(Stdio::null());
    command
}

fn build_once() {
    static BUILT: OnceLock<bool> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        let status = script().arg("--build-only").status();
        status.is_ok_and(|status| status.success())
    });
    assert!(built, "scripts/vm --build-only failed");
}

/// A guest's settings. Each method adds the option of `scripts/vm` that has its name.
#[derive(Clone, Default)]
#[must_use]
pub struct Vm {
    options: Vec<OsString>,
}

impl Vm {
    pub fn new() -> Self {
        Self::default()
    }

    fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.options.push(flag.as_ref().into());
        self
    }

    pub fn cpu(self, model: &str) -> Self {
        self.flag("--cpu").flag(model)
    }

    pub fn smp(self, cpus: u32) -> Self {
        self.flag("--smp").flag(cpus.to_string())
    }

    pub fn icount(self) -> Self {
        self.flag("--icount")
    }

    pub fn kvm(self) -> Self {
        self.flag("--kvm")
    }

    pub fn nested(self) -> Self {
        // The soak kernel is then both the host and the guest, and takes five minutes to boot.
        let seconds = if on_soak_kernel() { 3600 } else { 600 };
        self.flag("--nested").timeout(seconds)
    }

    pub fn append(self, kernel_arguments: &str) -> Self {
        self.flag("--append").flag(kernel_arguments)
    }

    pub fn share(self, dir: &Path) -> Self {
        self.flag("--share").flag(dir)
    }

    pub fn timeout(self, seconds: u32) -> Self {
        self.flag("--timeout").flag(seconds.to_string())
    }

    pub fn debug_files(self) -> Self {
        self.flag("--debug-files")
    }

    pub fn bpftrace(self) -> Self {
        self.flag("--bpftrace")
    }

    pub fn quirk(self, names: &str) -> Self {
        self.flag("--quirk").flag(names)
    }

    pub fn expect(self, console_regex: &str) -> Self {
        self.flag("--expect").flag(console_regex)
    }

    /// Runs a bash script, which may use `section` and `fails`, and requires that it succeeds.
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        let output = self.try_run(script);
        assert_eq!(output.status, Some(0), "the guest's script failed");
        output
    }

    /// Like [`Vm::run`], whatever the exit status.
    pub fn try_run(&self, body: &str) -> Output {
        CRASHES.retry(|| self.boot(body))
    }

    /// Like [`Vm::try_run`], but never boots again.
    pub fn boot(&self, body: &str) -> Output {
        build_once();
        let output = script()
            .arg("--no-build")
            .args(&self.options)
            .args(["--", "bash", "-c", &format!("{PRELUDE}{body}")])
            .output()
            .expect("scripts/vm should start");
        Output {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}
