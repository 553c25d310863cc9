// SPDX-License-Identifier: MIT OR Apache-2.0
//! How the commands talk to their user: data on standard output, all else on standard error.

use kprof::util::text::printable;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[global_allocator]
static ALLOCATOR: kprof::ExitWhenExhausted = kprof::ExitWhenExhausted(
    "kprof: not enough memory; free some, or raise the limit of `ulimit -v` or of the cgroup\n",
);

const ERASE_LINE: &str = "\r\x1b[K";

/// What else is using the terminal.
struct Screen {
    has_passing_line: bool,
    is_quiet: bool,
    /// The messages that wait while a full-screen view is up.
    held: Option<Vec<String>>,
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: Mutex<Screen> = Mutex::new(Screen {
        has_passing_line: false,
        is_quiet: false,
        held: None,
    });
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The name that this program was called by.
pub fn program() -> String {
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_name().unwrap_or("kprof".as_ref());
    name.to_string_lossy().into_owned()
}

/// Prints one line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn say(message: impl Display) {
    let message = printable(&message.to_string()).into_owned();
    let mut screen = screen();
    if let Some(held) = &mut screen.held {
        return held.push(message);
    }
    let erase = if std::mem::take(&mut screen.has_passing_line) {
        ERASE_LINE
    } else {
        ""
    };
    let line = format!("{erase}{}: {message}\n", printable(&program()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// As [`say`], for what is routine.
pub fn remark(message: impl Display) {
    if !screen().is_quiet {
        say(message);
    }
}

/// Starts or stops dropping routine messages.
pub fn set_quiet(is_quiet: bool) {
    screen().is_quiet = is_quiet;
}

/// Shows, or takes away, a line that the next message replaces.
pub fn set_passing_line(line: Option<&str>) {
    let mut screen = screen();
    if screen.held.is_none() && !screen.is_quiet && (screen.has_passing_line || line.is_some()) {
        screen.has_passing_line = line.is_some();
        // With wrapping off, so that one erasure takes all of it.
        let line = line.map(|line| format!("\x1b[?7l{line}\x1b[?7h"));
        let _ = write!(io::stderr(), "{ERASE_LINE}{}", line.unwrap_or_default());
    }
}

/// Starts or stops keeping messages off the terminal, and gives those kept since the last call.
pub fn hold_messages(hold: bool) -> Vec<String> {
    std::mem::replace(&mut screen().held, hold.then(Vec::new)).unwrap_or_default()
}

/// Whether standard output is a terminal whose user wants colour.
pub fn has_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

/// Lends a buffered standard output to `write`. A reader that has left is no error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(io::Error::new(
            error.kind(),
            format!("cannot write the output: {error}"),
        )),
        _ => Ok(()),
    }
}

/// Turns a command's result into its exit status, with one line for a failure.
pub fn finish(result: Result<ExitCode, impl Display>) -> ExitCode {
    result.unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
