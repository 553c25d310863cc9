// SPDX-License-Identifier: MIT OR Apache-2.0
//! A line on the terminal that says what is taking more than a second.

use crate::console::{self, program};
use kprof::util::text::printable;
use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Takes the line away when it is dropped.
#[must_use]
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

/// Shows `activity` and its seconds so far, from one second on, if standard error is a terminal.
pub fn begin(activity: impl Into<String>) -> Progress {
    if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return Progress(None);
    }
    let label = format!("{}: {}", program(), printable(&activity.into()));
    let (sender, ended) = mpsc::channel();
    let ticker = thread::Builder::new().spawn(move || {
        let mut seconds = 0;
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            seconds += 1;
            console::set_passing_line(Some(&format!("{label}... {seconds} s")));
        }
        console::set_passing_line(None);
    });
    Progress(ticker.ok().map(|ticker| (sender, ticker)))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, ticker)) = self.0.take() {
            drop(sender);
            let _ = ticker.join();
        }
    }
}

/// Shows `activity` while `work` runs.
pub fn during<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    let _working = begin(activity);
    work()
}
