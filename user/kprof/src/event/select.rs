// SPDX-License-Identifier: MIT OR Apache-2.0
//! Event-select values.

use crate::model::{Event, EventKind};

/// The fields of an event-select register that choose an event.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Event,
    UnitMask,
    Edge,
    AnyThread,
    Invert,
    CounterMask,
}

impl Field {
    /// The field's bits for `value`, if that fits.
    pub fn encode(self, value: u64) -> Option<u64> {
        let (shift, width) = match self {
            // AMD keeps bits 11:8 of the event in 35:32.
            Self::Event => return (value < 1 << 12).then_some(value & 0xff | value >> 8 << 32),
            Self::UnitMask => (8, 8),
            Self::Edge => (18, 1),
            Self::AnyThread => (21, 1),
            Self::Invert => (23, 1),
            Self::CounterMask => (24, 8),
        };
        (value < 1 << width).then_some(value << shift)
    }
}

/// Parses a decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The event with this event-select value.
pub fn raw(select: u64) -> Event {
    Event {
        kind: EventKind::Raw,
        select,
        ..Event::default()
    }
}
