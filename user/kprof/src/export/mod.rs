// SPDX-License-Identifier: MIT OR Apache-2.0
//! Writes a profile in the formats of other tools.

pub mod callgrind;
pub mod differential;
pub mod flamegraph;
pub mod folded;
pub mod gmon;
pub mod html;
pub mod pprof;

use crate::profile::{Frame, Profile, WrongMode};
use crate::text;
use rustc_hash::FxHashMap;

/// Why a profile could not be exported. Nothing has been written, unless it is `Io`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    WrongMode(#[from] WrongMode),
    #[error("this capture has nothing to draw; record for longer, or while the system is busy")]
    Empty,
    #[error("this capture has more {0} than gmon.out can hold; use --format pprof or callgrind")]
    TooLarge(&'static str),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// A name as one line that is not empty, and that XML can hold.
fn one_line(name: &str) -> String {
    match text::printable(name).trim() {
        "" => "[unnamed]".into(),
        name => (name.replace('\u{fffe}', "\\u{fffe}")).replace('\u{ffff}', "\\u{ffff}"),
    }
}

/// Each frame's name, by index, for tools that tell functions apart by name alone: it has its
/// image only where another image has that name too.
fn distinct_names(profile: &Profile) -> Vec<String> {
    let mut uses = FxHashMap::<&str, usize>::default();
    for frame in profile.frames() {
        *uses.entry(profile.frame_name(frame)).or_default() += 1;
    }
    let name = |frame: Frame| match profile.frame_name(frame) {
        name if uses[name] == 1 => one_line(name),
        _ => one_line(&profile.frame_label(frame)),
    };
    profile.frames().map(name).collect()
}

/// The run in a line, for formats that have room for a comment.
fn describe(profile: &Profile) -> String {
    let Some(run) = &profile.capture.run else {
        return "a histogram".into();
    };
    let mut parts = vec![format!("{} mode", run.settings.mode.name())];
    if let Some(event) = run.event() {
        let source = run.settings.source.name();
        parts.push(format!(
            "{} every {} from the {source} source",
            event.name(),
            event.period
        ));
    }
    parts.push(format!("{:.2} s", run.duration_ns as f64 / 1e9));
    for (count, what) in [
        (run.books.lost, "lost"),
        (run.books.calls_lost, "calls lost"),
    ] {
        parts.extend((count > 0).then(|| format!("{count} {what}")));
    }
    one_line(&parts.join(", "))
}
