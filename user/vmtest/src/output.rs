// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a guest printed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Report;

/// A finished run. It prints itself if the scenario that holds it fails.
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// What the script printed between `section NAME` and the next section, trimmed.
    #[track_caller]
    pub fn section(&self, name: &str) -> &str {
        let Some((_, rest)) = self.stdout.split_once(&format!("\n@@ {name}\n")) else {
            panic!("the output has no section {name}");
        };
        rest.split_once("\n@@ ")
            .map_or(rest, |(text, _)| text)
            .trim()
    }

    /// Asserts that a section contains each of `texts`.
    #[track_caller]
    pub fn assert_has(&self, name: &str, texts: &[&str]) {
        let section = self.section(name);
        for text in texts {
            assert!(section.contains(text), "section {name} lacks {text:?}");
        }
    }

    /// A section that is one number.
    #[track_caller]
    pub fn number(&self, name: &str) -> f64 {
        parse_number(self.section(name))
    }

    /// A section whose lines each hold a name, a space and a decimal or `0x` number.
    #[track_caller]
    pub fn numbers(&self, name: &str) -> BTreeMap<&str, f64> {
        let lines = self.section(name).lines();
        lines
            .map(|line| line.rsplit_once(' ').unwrap_or(("", line)))
            .map(|(name, number)| (name.trim(), parse_number(number)))
            .collect()
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        match serde_json::from_str(self.section(name)) {
            Ok(value) => value,
            Err(error) => panic!("section {name} is not JSON: {error}"),
        }
    }

    /// A section that is a JSON report of either tool.
    #[track_caller]
    pub fn report(&self, name: &str) -> Report {
        Report(self.json(name))
    }
}

#[track_caller]
fn parse_number(text: &str) -> f64 {
    let number = match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok().map(|n| n as f64),
        None => text.parse().ok(),
    };
    number.unwrap_or_else(|| panic!("{text:?} is not a number"))
}

impl Drop for Output {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- the guest's stdout\n{}\n--- the guest's stderr\n{}",
                abridge(&self.stdout),
                abridge(&self.stderr)
            );
        }
    }
}

/// Keeps both ends of each long section.
fn abridge(text: &str) -> String {
    const KEEP: usize = 40;
    let shorten = |section: &str| {
        let mut lines: Vec<_> = section.lines().collect();
        if lines.len() > 3 * KEEP {
            lines.splice(KEEP..lines.len() - 2 * KEEP, ["[...]"]);
        }
        lines.join("\n")
    };
    let sections: Vec<_> = text.split("\n@@ ").map(shorten).collect();
    sections.join("\n@@ ")
}
