// SPDX-License-Identifier: MIT OR Apache-2.0
//! Runs the command under `record` or `stat`, and waits for whatever ends the run.

use crate::console::say;
use crate::targets;
use anyhow::{Context, Result, bail};
use kprof::model::Target;
use rustix::fs::{Access, access};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Why the wait ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// The command or the watched tasks exited.
    Exited,
    TimeUp,
    /// Ctrl-C, SIGTERM or SIGHUP.
    Signalled,
}

pub struct Workload {
    command: Option<Command>,
    /// Until it has been reaped.
    child: Option<Pid>,
    status: u8,
    signals: Receiver<i32>,
}

impl Workload {
    /// Checks that the command, if any, can be run, and catches signals from now on.
    pub fn prepare(words: &[OsString]) -> Result<Self> {
        let command = words.split_first().map(|(program, arguments)| {
            let mut command = Command::new(program);
            command.args(arguments);
            check_runnable(program).map(|()| command)
        });
        let mut caught = catch_with_hangups(&[SIGINT, SIGTERM, SIGCHLD])?;
        let (sender, signals) = mpsc::channel();
        std::thread::spawn(move || caught.forever().try_for_each(|signal| sender.send(signal)));
        Ok(Self {
            command: command.transpose()?,
            child: None,
            status: 0,
            signals,
        })
    }

    /// Sends the command's output to standard error, for when the capture goes to standard output.
    pub fn keep_off_stdout(&mut self) {
        if let Some(command) = &mut self.command {
            command.stdout(std::io::stderr());
        }
    }

    /// Keeps the command's children among this process's descendants when their parents exit.
    pub fn adopt_orphans(&self) -> Result<()> {
        process::set_child_subreaper(Some(process::getpid())).context("cannot become a subreaper")
    }

    /// Starts the command and waits for it or, without one, for all of `watched`.
    pub fn run(&mut self, duration: Option<Duration>, watched: &[Target]) -> Result<End> {
        if let Some(command) = &mut self.command {
            let child = command.spawn().with_context(|| {
                format!("cannot run {}", command.get_program().to_string_lossy())
            })?;
            self.child = Some(Pid::from_child(&child));
        }
        // Polling would show in the profile, and a cgroup has no end to wait for.
        let can_end = !watched
            .iter()
            .any(|target| matches!(target, Target::Cgroup { .. }));
        Ok(self.wait(
            duration,
            if self.command.is_none() && can_end {
                watched
            } else {
                &[]
            },
        ))
    }

    fn wait(&mut self, duration: Option<Duration>, watched: &[Target]) -> End {
        const POLL: Duration = Duration::from_millis(250);
        let start = Instant::now();
        loop {
            let left = duration.map_or(Duration::MAX, |all| all.saturating_sub(start.elapsed()));
            if left.is_zero() {
                return End::TimeUp;
            }
            match self.signals.recv_timeout(if watched.is_empty() {
                left
            } else {
                left.min(POLL)
            }) {
                Ok(SIGCHLD) if self.reap() => return End::Exited,
                Ok(SIGCHLD) | Err(_) => {}
                Ok(_) => return End::Signalled,
            }
            if targets::have_ended(watched) {
                return End::Exited;
            }
        }
    }

    /// Collects the children that have exited, and tells whether the command was one.
    fn reap(&mut self) -> bool {
        let mut reaped = false;
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if self.child.take_if(|child| *child == pid).is_some() {
                let signalled = status.terminating_signal().map(|signal| 128 + signal);
                self.status = status.exit_status().or(signalled).unwrap_or(1) as u8;
                reaped = true;
            }
        }
        reaped
    }

    /// Ends the command if it is still running, and gives its exit status as a shell would.
    pub fn finish(mut self, end: End) -> ExitCode {
        const GRACE: Duration = Duration::from_secs(5);
        // A terminal's Ctrl-C has reached the command too; let it act on that first.
        if end == End::Signalled && self.child.is_some() {
            self.wait(Some(Duration::from_millis(500)), &[]);
        }
        if let Some(child) = self.child {
            let _ = process::kill_process(child, Signal::TERM);
            if self.wait(Some(GRACE), &[]) != End::Exited {
                let pid = child.as_raw_nonzero();
                say(format_args!("the command, process {pid}, is still running"));
                return ExitCode::FAILURE;
            }
        }
        self.status.into()
    }
}

/// Starting a run discards the last one's counts, which a mistyped command must not do.
fn check_runnable(program: &OsStr) -> Result<()> {
    let places: Vec<PathBuf> = match std::env::var_os("PATH") {
        _ if program.as_encoded_bytes().contains(&b'/') => vec![program.into()],
        Some(path) => std::env::split_paths(&path)
            .map(|dir| dir.join(program))
            .collect(),
        None => return Ok(()),
    };
    let runnable = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    if !places.iter().any(|place| runnable(place)) {
        bail!(
            "cannot run {}: not found, or not executable",
            program.to_string_lossy()
        );
    }
    Ok(())
}

/// Catches `signals`, and SIGHUP too unless this runs under nohup.
pub fn catch_with_hangups(signals: &[i32]) -> Result<Signals> {
    let hangup = (!hangups_are_ignored()).then_some(&SIGHUP);
    Signals::new(signals.iter().chain(hangup)).context(
        "cannot make a socket for signals; on a kernel without CONFIG_UNIX, use kprof start, stop and report",
    )
}

fn hangups_are_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (SIGHUP - 1) & 1 == 1)
}
