// SPDX-License-Identifier: MIT OR Apache-2.0
//! How the commands talk to their user: data on standard output, all else on standard error.

use crate::text::printable;
use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::Path;
use std::process::ExitCode;

/// The name that this program was called by.
pub fn program() -> String {
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_name().unwrap_or("kprof".as_ref());
    name.to_string_lossy().into_owned()
}

/// Prints one line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn say(message: impl Display) {
    let line = format!("{}: {message}", program());
    let _ = io::stderr().write_all(format!("{}\n", printable(&line)).as_bytes());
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
