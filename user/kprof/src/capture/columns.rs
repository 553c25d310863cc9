// SPDX-License-Identifier: MIT OR Apache-2.0
//! The encoding inside a capture file: numbers, counted byte strings, and tables by column.
//!
//! A column's values are alike, so they pack far better together than row by row.

/// What is wrong with some bytes.
pub(super) type Fault = &'static str;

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
    pub(super) fn number(&mut self) -> Result<u64, Fault> {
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

    /// Decodes the first `N` columns of a table of at most `limit` rows. Later ones are ignored.
    pub(super) fn table<const N: usize, T>(
        mut self,
        limit: u64,
        mut decode: impl FnMut([u64; N]) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let count = self.number()?;
        if count > limit {
            return Err("a table has more entries than the limit");
        }
        let mut columns = [Self::default(); N];
        for column in &mut columns {
            column.0 = self.bytes()?;
            if count > column.0.len() as u64 {
                return Err(SHORT);
            }
        }
        let mut rows = Vec::with_capacity(count as usize);
        for _ in 0..count {
            let mut row = [0; N];
            for (number, column) in row.iter_mut().zip(&mut columns) {
                *number = column.number()?;
            }
            rows.push(decode(row)?);
        }
        Ok(rows)
    }
}

/// Narrows a decoded number to its field's type.
pub(super) fn narrow<T: TryFrom<u64>>(number: u64) -> Result<T, Fault> {
    T::try_from(number).map_err(|_| "a number is out of range")
}
