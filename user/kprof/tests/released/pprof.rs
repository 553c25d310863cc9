// SPDX-License-Identifier: MIT OR Apache-2.0
//! Reads pprof's format, with nothing of kprof's own.

use prost::Message;
use std::collections::BTreeMap;
use std::io::Read;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Declares messages of pprof's `profile.proto`, each field as `name: type = (prost's attributes)`.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = $attributes:tt,)* })*) => {$(
        #[derive(Message)]
        pub struct $name {
            $(#[prost $attributes] pub $field: $type,)*
        }
    )*};
}

messages! {
    Profile {
        sample_types: Vec<ValueType> = (message, repeated, tag = "1"),
        samples: Vec<Sample> = (message, repeated, tag = "2"),
        locations: Vec<Location> = (message, repeated, tag = "4"),
        functions: Vec<Function> = (message, repeated, tag = "5"),
        strings: Vec<String> = (string, repeated, tag = "6"),
        period: i64 = (int64, tag = "12"),
        default_sample_type: i64 = (int64, tag = "14"),
    }
    ValueType {
        kind: i64 = (int64, tag = "1"),
        unit: i64 = (int64, tag = "2"),
    }
    Sample {
        location_ids: Vec<u64> = (uint64, repeated, tag = "1"),
        values: Vec<i64> = (int64, repeated, tag = "2"),
        labels: Vec<Label> = (message, repeated, tag = "3"),
    }
    Label {
        key: i64 = (int64, tag = "1"),
        text: i64 = (int64, tag = "2"),
        number: i64 = (int64, tag = "3"),
    }
    Location {
        id: u64 = (uint64, tag = "1"),
        lines: Vec<Line> = (message, repeated, tag = "4"),
    }
    Line {
        function_id: u64 = (uint64, tag = "1"),
    }
    Function {
        id: u64 = (uint64, tag = "1"),
        name: i64 = (int64, tag = "2"),
    }
}

impl Profile {
    pub fn read(packed: &[u8]) -> Result<Self> {
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(packed).read_to_end(&mut bytes)?;
        Ok(Self::decode(bytes.as_slice())?)
    }

    pub fn text(&self, index: i64) -> Result<&str> {
        let text = self.strings.get(usize::try_from(index)?);
        Ok(text.ok_or("a string is missing")?)
    }

    /// As text, whether they are that or numbers.
    pub fn labels(&self, sample: &Sample) -> Result<BTreeMap<&str, String>> {
        let label = |label: &Label| {
            let value = match label.text {
                0 => label.number.to_string(),
                text => self.text(text)?.into(),
            };
            Ok((self.text(label.key)?, value))
        };
        sample.labels.iter().map(label).collect()
    }

    /// The functions' names, outermost first.
    pub fn stack(&self, sample: &Sample) -> Result<String> {
        let mut names = Vec::new();
        for &id in &sample.location_ids {
            let location = self.locations.iter().find(|location| location.id == id);
            for line in &location.ok_or("a location is missing")?.lines {
                let function = self.functions.iter().find(|f| f.id == line.function_id);
                names.push(self.text(function.ok_or("a function is missing")?.name)?);
            }
        }
        names.reverse();
        Ok(names.join(";"))
    }
}
