// SPDX-License-Identifier: GPL-2.0

//! Reading kallsyms' answers.

use crate::util::text::until;

/// What kallsyms says of an address.
#[derive(Debug, PartialEq)]
pub(crate) struct SymbolInfo<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) offset: u32,
    pub(crate) size: u32,
    pub(crate) in_module: bool,
}

impl<'a> SymbolInfo<'a> {
    /// Parses `name+0x10/0x80 [module]`. An address without a symbol has another form.
    pub(crate) fn parse(text: &'a [u8]) -> Option<Self> {
        let symbol = until(b' ', text);
        let (rest, size) = split_hex(symbol, b"/0x")?;
        let (name, offset) = split_hex(rest, b"+0x")?;
        Some(Self {
            name,
            offset,
            size,
            in_module: symbol.len() < text.len(),
        })
    }
}

/// Takes `mark` and a hexadecimal number off the end of `text`.
fn split_hex<'a>(mut text: &'a [u8], mark: &[u8; 3]) -> Option<(&'a [u8], u32)> {
    let mut number = 0;
    for shift in [0, 4, 8, 12, 16, 20, 24, 28] {
        let (last, rest) = text.split_last()?;
        number |= char::from(*last).to_digit(16)?.wrapping_shl(shift);
        match rest.split_last_chunk() {
            Some((before, end)) if end == mark => return Some((before, number)),
            _ => text = rest,
        }
    }
    None
}
