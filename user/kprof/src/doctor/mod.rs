// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a machine offers kprof, what it lacks, and whether each source works on it.
//!
//! The findings go into bug reports, so they hold no host name, serial number or address.

mod machine;
mod module;
mod release;
mod trial;
mod workload;

pub use trial::try_sources;

use crate::device::{self, Device, Source};
use crate::text::printable;
use serde::Serialize;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// kprof works, but could do more.
    Note,
    /// kprof cannot profile, or not truly.
    Fail,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: String,
    /// The source that a trial was of.
    pub source: Option<Source>,
    pub verdict: Verdict,
    pub found: String,
    pub fix: Option<String>,
}

impl Finding {
    fn ok(check: impl Into<String>, found: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            source: None,
            verdict: Verdict::Ok,
            found: found.into(),
            fix: None,
        }
    }

    fn note(self, fix: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Note,
            fix: Some(fix.into()),
            ..self
        }
    }

    fn fail(self, fix: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Fail,
            ..self.note(fix)
        }
    }

    /// From one of kprof's messages, which give the cause, a semicolon and the fix.
    fn from_message(check: impl Into<String>, verdict: Verdict, message: &str) -> Self {
        let (found, fix) = message.split_once("; ").unzip();
        Self {
            verdict,
            fix: fix.map(Into::into),
            ..Self::ok(check, found.unwrap_or(message))
        }
    }

    pub fn title(&self) -> String {
        match self.source {
            Some(source) => format!("{} {}", source.name(), self.check),
            None => self.check.clone(),
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Note => "note",
            Verdict::Fail => "FAIL",
        };
        let found = printable(&self.found);
        writeln!(out, "{verdict:5} {:19} {found}", self.title())?;
        match &self.fix {
            Some(fix) => writeln!(out, "{:25} fix: {}", "", printable(fix)),
            None => Ok(()),
        }
    }
}

/// Looks at the machine, and changes nothing.
pub fn examine(device: Result<&Device, &device::Error>) -> Vec<Finding> {
    let mut findings = vec![Finding::ok("tools", env!("CARGO_PKG_VERSION"))];
    findings.extend(machine::findings());
    findings.extend(module::findings(device));
    findings
}

/// A small file's text; empty if there is none.
fn read(path: &str) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().into()
}
