// SPDX-License-Identifier: MIT OR Apache-2.0
//! One thing that was found out, and its fix.

use crate::model::Source;
use crate::util::text::printable;
use serde::Serialize;
use std::io::{self, Write};

pub(super) const REPORT_IT: &str = "use another --source, and send this output as a bug report";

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
    pub(super) fn ok(check: impl Into<String>, found: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            source: None,
            verdict: Verdict::Ok,
            found: found.into(),
            fix: None,
        }
    }

    pub(super) fn note(self, fix: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Note,
            fix: Some(fix.into()),
            ..self
        }
    }

    pub(super) fn fail(self, fix: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Fail,
            ..self.note(fix)
        }
    }

    /// From one of kprof's messages, which give the cause, a semicolon and the fix.
    pub(super) fn from_message(check: impl Into<String>, verdict: Verdict, message: &str) -> Self {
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
