// SPDX-License-Identifier: MIT OR Apache-2.0
//! JSON reports. Every released key must keep its value, and every list its length and order.
//! Keys may be added, and `warnings` may be any list of texts.
//!
//! An expected report is stored with a line for each key and each row:
//!
//! ```text
//! [json] like the first, without stack_ends
//! hidden 0
//! columns ["cpu","samples"]
//!   [0,120]
//! ```
//!
//! `like the first` takes the keys that are not given from the file's first report, and `columns`
//! names the values of the rows below it.

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

const MARK: &str = "[json]";
const LIKE_THE_FIRST: &str = " like the first";
const WITHOUT: &str = ", without ";

/// The reports of one file, in order.
#[derive(Default)]
pub struct Reports {
    /// The first one's keys, apart from its rows.
    first: Option<Object>,
}

impl Reports {
    fn remember(&mut self, report: &Object) {
        let first = self.first.get_or_insert_with(|| report.clone());
        first.remove("rows");
    }

    /// The report in a stored answer, if it is one.
    pub fn read(&mut self, stored: &str) -> Option<Value> {
        let mut lines = stored.strip_prefix(MARK)?.lines();
        let mut report = Object::new();
        if let Some(rest) = lines.next()?.strip_prefix(LIKE_THE_FIRST) {
            report = self.first.clone().expect("a first report");
            for key in rest.trim_start_matches(WITHOUT).split_whitespace() {
                report.remove(key);
            }
        }
        let (mut columns, mut rows) = (Vec::<String>::new(), Vec::new());
        for line in lines {
            match line.split_once(' ').expect(line) {
                ("columns", names) => columns = serde_json::from_str(names).expect(line),
                ("", row) => {
                    let values: Vec<Value> = serde_json::from_str(row).expect(line);
                    assert_eq!(values.len(), columns.len(), "{line}");
                    rows.push(Value::Object(columns.iter().cloned().zip(values).collect()));
                }
                (key, value) => {
                    report.insert(key.into(), serde_json::from_str(value).expect(line));
                }
            }
        }
        if !rows.is_empty() {
            report.insert("rows".into(), rows.into());
        }
        self.remember(&report);
        Some(report.into())
    }

    /// The form in which to store a command's output, if it is a report.
    pub fn write(&mut self, output: &str) -> Option<String> {
        let mut report: Object = serde_json::from_str(output).ok()?;
        forget_warnings(&mut report);
        let rows = match report.get("rows") {
            Some(Value::Array(rows)) if !rows.is_empty() => report.remove("rows")?,
            _ => json!([]),
        };
        let mut text = MARK.to_owned();
        if let Some(first) = &self.first {
            text += LIKE_THE_FIRST;
            let absent = first.keys().filter(|key| !report.contains_key(*key));
            let absent = Vec::from_iter(absent.cloned()).join(" ");
            if !absent.is_empty() {
                text.extend([WITHOUT, &absent]);
            }
        }
        text += "\n";
        for (key, value) in &report {
            if self.first.as_ref().and_then(|first| first.get(key)) != Some(value) {
                text += &format!("{key} {value}\n");
            }
        }
        let mut columns = Vec::new();
        for row in rows.as_array()? {
            let row = row.as_object()?;
            if !row.keys().eq(columns.iter().copied()) {
                columns = row.keys().collect();
                text += &format!("columns {}\n", json!(columns));
            }
            text += &format!("  {}\n", json!(Vec::from_iter(row.values())));
        }
        self.remember(&report);
        Some(text)
    }
}

/// Empties each list of warnings. A diff has one in each run's facts too.
fn forget_warnings(object: &mut Object) {
    for (key, value) in object {
        match value {
            Value::Array(list) if key == "warnings" => list.retain(|text| !text.is_string()),
            Value::Object(inner) => forget_warnings(inner),
            _ => {}
        }
    }
}

/// Where `output` breaks what `released` promises.
pub fn differences(released: &Value, output: &str) -> Vec<String> {
    let mut report = match serde_json::from_str(output) {
        Ok(report) => report,
        Err(error) => return vec![format!("the output is no JSON object: {error}")],
    };
    forget_warnings(&mut report);
    let mut found = Vec::new();
    compare("", released, &report.into(), &mut found);
    found
}

fn compare(path: &str, released: &Value, now: &Value, found: &mut Vec<String>) {
    match (released, now) {
        (Value::Object(released), Value::Object(now)) => {
            for (key, value) in released {
                match now.get(key) {
                    Some(now) => compare(&format!("{path}.{key}"), value, now, found),
                    None => found.push(format!("{path}.{key} is missing; it was {value}")),
                }
            }
        }
        (Value::Array(released), Value::Array(now)) => {
            if released.len() != now.len() {
                let (now, released) = (now.len(), released.len());
                found.push(format!("{path} has {now} entries, not {released}"));
            }
            for (index, (released, now)) in released.iter().zip(now).enumerate() {
                compare(&format!("{path}[{index}]"), released, now, found);
            }
        }
        _ if released == now || is_same_fraction(released, now) => {}
        _ => found.push(format!("{path} is {now}, not {released}")),
    }
}

/// serde_json may read a fraction wrongly in its last bit, and a stored one has been read twice.
fn is_same_fraction(released: &Value, now: &Value) -> bool {
    let numbers = released.as_f64().zip(now.as_f64());
    released.is_f64() && numbers.is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-14)
}
