// SPDX-License-Identifier: MIT OR Apache-2.0
//! The encoding inside a capture file: numbers, counted byte strings, and tables by column.
//!
//! A column's values are alike, so they pack far better together than row by row.

use super::error::Error;
use crate::model::Limit;

/// What is wrong with some bytes.
type Fault = &'static str;

const SHORT: Fault = "a table ends too soon";

/// Appends an unsigned LEB128 number.
pub(super) fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Encodes rows of `N` numbers.
pub(super) fn table<const N: usize>(rows: impl Iterator<Item = [u64; N]>) -> Vec<u8> {
    let mut columns = [const { Vec::new() }; N];
    let mut count = 0;
    for row in rows {
        count += 1;
        for (column, number) in columns.iter_mut().zip(row) {
            put_number(column, number);
        }
    }
    let mut out = Vec::new();
    put_number(&mut out, count);
    for column in columns {
        put_bytes(&mut out, &column);
    }
    out
}

/// The bytes that are yet to be decoded.
#[derive(Clone, Copy, Default)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(super) fn number(&mut self) -> Result<u64, Fault> {
        let (number, len) = match *self.0 {
            [low @ ..0x80, ..] => (low.into(), 1),
            [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
            _ => return self.long_number(),
        };
        self.0 = &self.0[len..];
        Ok(number)
    }

    fn long_number(&mut self) -> Result<u64, Fault> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let (&byte, rest) = self.0.split_first().ok_or(SHORT)?;
            self.0 = rest;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("a number is too long")
    }

    pub(super) fn take(&mut self, len: u64) -> Result<&'a [u8], Fault> {
        let (taken, rest) = self.0.split_at_checked(len as usize).ok_or(SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        let len = self.number()?;
        self.take(len)
    }

    pub(super) fn is_empty_table(self) -> bool {
        matches!(self.0, [] | [0, ..])
    }

    /// Gives `take` the first `N` columns of each row of a table. Later columns are ignored, those
    /// that are missing are 0, and no bytes at all are a table with no rows.
    pub(super) fn each_row<const N: usize>(
        mut self,
        limit: Limit,
        mut take: impl FnMut([u64; N]) -> Result<(), Fault>,
    ) -> Result<(), Error> {
        let count = self.rows(limit)?;
        let mut columns = [None; N];
        for (index, column) in columns.iter_mut().enumerate() {
            if count > 0 && (index == 0 || !self.0.is_empty()) {
                *column = Some(Self(self.bytes()?));
            }
        }
        for _ in 0..count {
            let mut row = [0; N];
            for (number, column) in row.iter_mut().zip(&mut columns) {
                if let Some(column) = column {
                    *number = column.number()?;
                }
            }
            take(row)?;
        }
        Ok(())
    }

    /// The same, as a list.
    pub(super) fn table<const N: usize, T>(
        self,
        limit: Limit,
        mut decode: impl FnMut([u64; N]) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::with_capacity({ self }.rows(limit)?);
        self.each_row(limit, |row| decode(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// Reads a table's number of rows, each of which takes at least a byte.
    fn rows(&mut self, limit: Limit) -> Result<usize, Error> {
        let count = if self.0.is_empty() { 0 } else { self.number()? };
        if count > limit.most {
            return Err(Error::PastLimit(limit));
        }
        if count > self.0.len() as u64 {
            return Err(SHORT.into());
        }
        Ok(count as usize)
    }
}

/// Narrows a decoded number to its field's type.
pub(super) fn narrow<T: TryFrom<u64>>(number: u64) -> Result<T, Fault> {
    T::try_from(number).map_err(|_| "a number is out of range")
}
