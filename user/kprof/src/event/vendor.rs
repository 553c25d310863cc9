// SPDX-License-Identifier: MIT OR Apache-2.0
//! Reads vendors' event tables: perf's pmu-events files, and Intel's perfmon files.

use super::error::{EXTRA_REGISTER, Error};
use super::mapfile;
use super::select::{Field, number, raw};
use crate::model::{Event, EventKind};
use crate::util::{input, text};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_TABLE_SIZE: u64 = 64 << 20;

/// An entry of a vendor's table.
#[derive(Clone, Debug)]
pub struct VendorEvent {
    /// In lower case.
    pub name: String,
    pub description: String,
    /// Or why kprof cannot sample it.
    pub event: Result<Event, String>,
}

/// Reads the JSON files in a folder, or those that its mapfile.csv gives for this CPU.
/// The events come in the order of their names.
pub fn read_tables(folder: &Path) -> Result<Vec<VendorEvent>, Error> {
    let mut events = BTreeMap::<String, VendorEvent>::new();
    for path in mapfile::tables(folder)? {
        let table = input::open(&path)
            .map_err(input::Error::from)
            .and_then(|file| input::read(&file, |_| MAX_TABLE_SIZE))
            .map_err(|error| error.to_string())
            .and_then(|bytes| VendorEvent::parse_table(&bytes));
        for event in table.map_err(|why| Error::Table(path, why))? {
            let known = events.entry(event.name.clone()).or_insert(event.clone());
            if known.event != event.event {
                known.event = Err("the tables define it in two ways; spell it as rNNNN".into());
            }
        }
    }
    if events.is_empty() {
        let why = "has no event tables; give a folder with a CPU's JSON files, or with mapfile.csv";
        return Err(Error::Table(folder.into(), why.into()));
    }
    Ok(events.into_values().collect())
}

impl VendorEvent {
    /// Parses one JSON file. Entries that are not events, such as metrics, are left out.
    pub fn parse_table(bytes: &[u8]) -> Result<Vec<Self>, String> {
        let bytes = text::from_file(bytes);
        let table: Value =
            serde_json::from_slice(&bytes).map_err(|e| format!("is not JSON: {e}"))?;
        let entries = table.get("Events").unwrap_or(&table).as_array();
        let entry = |entry: &Value| {
            let name = entry["EventName"].as_str()?.trim().to_lowercase();
            Some(Self {
                description: entry["BriefDescription"].as_str().unwrap_or("").into(),
                event: encode(entry, &name),
                name,
            })
        };
        Ok(entries.into_iter().flatten().filter_map(entry).collect())
    }
}

fn encode(entry: &Value, name: &str) -> Result<Event, String> {
    // Of a list of alternatives, the first will do.
    let field = |key: &str| {
        let value = match &entry[key] {
            Value::Null => Some(0),
            Value::String(text) if matches!(text.as_str(), "" | "null") => Some(0),
            Value::String(text) => text.split(',').next().and_then(number),
            other => other.as_u64(),
        };
        value.ok_or_else(|| format!("the table's {key} for it is not a number"))
    };
    if entry["Unit"]
        .as_str()
        .is_some_and(|unit| !unit.to_lowercase().starts_with("cpu"))
    {
        return Err("it is counted outside the core, where kprof does not sample; use perf".into());
    }
    if field("MSRIndex")? != 0 || field("Offcore")? != 0 || field("UMaskExt")? != 0 {
        return Err(EXTRA_REGISTER.into());
    }
    if field("PEBS")? == 2 {
        return Err("it counts only with precise sampling, which kprof lacks; use perf".into());
    }
    let counters = entry["Counter"].as_str().unwrap_or("0");
    if counters.to_lowercase().starts_with("fixed") || field("EventCode")? == 0 {
        let kind = match name {
            "inst_retired.any" => EventKind::Instructions,
            "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.core" => EventKind::Cycles,
            "cpu_clk_unhalted.ref_tsc" | "cpu_clk_unhalted.ref" => EventKind::RefCycles,
            _ if entry["EventCode"].is_null() || entry["Counter"].is_string() => {
                return Err("it needs a fixed counter, which kprof does not program".into());
            }
            _ => EventKind::Raw,
        };
        if kind != EventKind::Raw {
            return Ok(Event {
                kind,
                ..Event::default()
            });
        }
    }
    if counters.split(',').next().and_then(number) != Some(0) {
        return Err(format!(
            "it runs only on counter {counters}, and kprof cannot choose one"
        ));
    }
    let mut event = raw(0);
    for (key, bits) in [
        ("EventCode", Field::Event),
        ("UMask", Field::UnitMask),
        ("EdgeDetect", Field::Edge),
        ("AnyThread", Field::AnyThread),
        ("Invert", Field::Invert),
        ("CounterMask", Field::CounterMask),
    ] {
        let bits = bits.encode(field(key)?);
        event.select |= bits.ok_or_else(|| format!("the table's {key} for it is too large"))?;
    }
    event.label = Some(name.into());
    Ok(event)
}
