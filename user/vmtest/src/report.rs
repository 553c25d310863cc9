// SPDX-License-Identifier: MIT OR Apache-2.0
//! Questions that scenarios ask of a JSON report.

use serde_json::Value;

/// Whether a row of `sched` mode is a sleep. A task can also be preempted wherever it sleeps.
pub fn is_sleep(row: &Value) -> bool {
    row["state"] != "runnable"
}

/// Whether `frame` is one of the frames of `stack`.
#[track_caller]
pub fn holds(stack: &Value, frame: &str) -> bool {
    let frames = stack.as_array().expect("a stack is a list");
    frames.iter().any(|each| each == frame)
}

pub struct Report(pub Value);

impl Report {
    /// A top-level number, such as `taken`.
    #[track_caller]
    pub fn number(&self, key: &str) -> f64 {
        let Some(number) = self.0[key].as_f64() else {
            panic!("the report's {key} is {}", self.0[key]);
        };
        number
    }

    pub fn rows(&self) -> &[Value] {
        self.0["rows"].as_array().expect("a report has rows")
    }

    /// The samples of the rows for which `keep` holds.
    pub fn samples_where(&self, keep: impl Fn(&Value) -> bool) -> f64 {
        let kept = self.rows().iter().filter(|row| keep(row));
        kept.map(|row| row["samples"].as_f64().expect("a row has samples"))
            .sum()
    }

    pub fn samples(&self, image: &str, symbol: &str) -> f64 {
        self.samples_where(|row| row["image"] == image && row["symbol"] == symbol)
    }

    /// Asserts that every sample taken is accounted for, and that the rows add up.
    #[track_caller]
    pub fn assert_balanced(&self) {
        let [taken, recorded, filtered, lost] =
            ["taken", "recorded", "filtered", "lost"].map(|key| self.number(key));
        assert_eq!(taken, recorded + filtered + lost, "the books");
        assert_eq!(self.samples_where(|_| true), recorded, "the rows' sum");
    }
}
