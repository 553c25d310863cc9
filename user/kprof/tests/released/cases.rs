// SPDX-License-Identifier: MIT OR Apache-2.0
//! The files of commands and their answers.

use std::fs;
use std::path::Path;

pub struct Answer {
    pub output: String,
    pub status: i32,
}

pub struct Case {
    /// The comment lines above the command.
    comment: String,
    pub line: usize,
    pub command: String,
    pub answer: Option<Answer>,
}

pub fn read(file: &Path) -> Vec<Case> {
    let mut cases = Vec::<Case>::new();
    // The lines since the last command or exit status.
    let mut pending = String::new();
    let text = fs::read_to_string(file).unwrap();
    let is_comment = |text: &str| text.lines().all(|l| l.is_empty() || l.starts_with('#'));
    for (line, text) in (1..).zip(text.split_terminator('\n')) {
        let place = format!("{}:{line}", file.display());
        let status = text
            .strip_prefix("[exit ")
            .and_then(|s| s.strip_suffix(']'));
        if let Some(command) = text.strip_prefix("$ ") {
            assert!(is_comment(&pending), "{place}: no [exit N] before this");
            cases.push(Case {
                comment: std::mem::take(&mut pending).trim_start().into(),
                line,
                command: command.into(),
                answer: None,
            });
        } else if let Some(status) = status {
            let case = cases.last_mut().filter(|case| case.answer.is_none());
            case.expect(&place).answer = Some(Answer {
                output: std::mem::take(&mut pending),
                status: status.parse().expect(&place),
            });
        } else {
            pending.extend([text, "\n"]);
        }
    }
    assert!(is_comment(&pending), "{}: no last [exit N]", file.display());
    cases
}

pub fn write(file: &Path, cases: &[Case]) {
    let text = |case: &Case| {
        let Answer { output, status } = case.answer.as_ref().unwrap();
        let (comment, command) = (&case.comment, &case.command);
        format!("{comment}$ {command}\n{output}[exit {status}]\n")
    };
    fs::write(file, Vec::from_iter(cases.iter().map(text)).join("\n")).unwrap();
}
