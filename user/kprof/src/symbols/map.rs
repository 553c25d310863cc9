// SPDX-License-Identifier: MIT OR Apache-2.0
//! Parses System.map, kallsyms and the output of nm.

use super::table::{Binding, Entry};
use super::{Parsed, Problem};

/// Each byte's value as a hexadecimal digit, or 0xff.
const DIGITS: [u8; 256] = {
    let mut digits = [0xff; 256];
    let mut byte = 0;
    while byte < digits.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};

#[inline]
fn hex(digits: &[u8]) -> Option<u64> {
    let (mut number, mut seen) = (0, 0);
    for &byte in digits {
        let digit = DIGITS[usize::from(byte)];
        number = number << 4 | u64::from(digit);
        seen |= digit;
    }
    (seen < 16 && (1..=16).contains(&digits.len())).then_some(number)
}

/// Splits off a line's first field.
fn field(line: &[u8]) -> (&[u8], &[u8]) {
    let end = line.iter().position(u8::is_ascii_whitespace);
    let (field, rest) = line.split_at(end.unwrap_or(line.len()));
    (field, rest.trim_ascii_start())
}

/// Splits `ADDRESS [SIZE] TYPE NAME`. The name runs to the end of the line, spaces and all.
#[inline]
fn split(line: &[u8]) -> Option<(u64, u32, u8, &[u8])> {
    if let Some((digits, [b' ', kind, b' ', name @ ..])) = line.split_first_chunk::<16>() {
        if let Some(address) = hex(digits).filter(|_| kind.is_ascii_alphabetic()) {
            return Some((address, 0, *kind, name.trim_ascii_start()));
        }
    }
    let (digits, rest) = field(line.trim_ascii_start());
    let address = hex(digits.strip_prefix(b"0x").unwrap_or(digits))?;
    let (size, (kind, name)) = match field(rest) {
        (size @ [_, _, ..], rest) => (hex(size)?.try_into().ok()?, field(rest)),
        unsized_symbol => (0, unsized_symbol),
    };
    match kind {
        &[kind @ (b'a'..=b'z' | b'A'..=b'Z' | b'?')] if !name.is_empty() => {
            Some((address, size, kind, name))
        }
        _ => None,
    }
}

pub(super) fn parse(bytes: &[u8]) -> Result<Parsed, Problem> {
    let mut parsed = Parsed::default();
    let (mut symbols, mut addressed) = (0, false);
    let mut start = if bytes.starts_with(b"\xef\xbb\xbf") {
        3
    } else {
        0
    };
    let newline = match memchr::memchr(b'\n', bytes) {
        Some(_) => b'\n',
        None => b'\r',
    };
    for end in memchr::memchr_iter(newline, bytes).chain([bytes.len()]) {
        let line = bytes[start..end].trim_ascii_end();
        let line_end = start + line.len();
        start = end + 1;
        let symbol = split(line).filter(|symbol| symbol.3.len() <= u16::MAX.into());
        let Some((address, size, kind, name)) = symbol else {
            let is_undefined = matches!(field(line.trim_ascii()).0, b"U" | b"w" | b"v");
            parsed.odd_lines += usize::from(!line.is_empty() && !is_undefined);
            continue;
        };
        symbols += 1;
        addressed |= address != 0;
        if address == u64::MAX && name.starts_with(b"The real System.map") {
            return Err(Problem::Stub(crate::text::from_bytes(name)));
        }
        parsed.note_bound(name, address);
        let binding = match kind {
            b'T' => Binding::Global,
            b't' => Binding::Local,
            b'W' | b'w' => Binding::Weak,
            _ => continue,
        };
        parsed.entries.push(Entry {
            address,
            name: line_end - name.len(),
            name_len: name.len() as u16,
            size,
            binding,
        });
    }
    match symbols {
        0 => Err(Problem::Foreign),
        _ if !addressed || (parsed.stext, parsed.etext) == (Some(0), Some(0)) => {
            Err(Problem::Hidden)
        }
        _ => Ok(parsed),
    }
}

/// The text of a file that Windows tools have saved as UTF-16, if this is one.
pub(super) fn from_utf16(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mark, units) = bytes.split_first_chunk()?;
    let unit = match mark {
        [0xff, 0xfe] => u16::from_le_bytes,
        [0xfe, 0xff] => u16::from_be_bytes,
        _ => return None,
    };
    let units: Vec<_> = units
        .chunks_exact(2)
        .map(|pair| unit([pair[0], pair[1]]))
        .collect();
    Some(String::from_utf16_lossy(&units).into_bytes())
}
