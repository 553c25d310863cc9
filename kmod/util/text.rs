// SPDX-License-Identifier: GPL-2.0

//! Text in fields of a fixed size.

/// The bytes before the first `end`.
pub(crate) fn until(end: u8, bytes: &[u8]) -> &[u8] {
    let len = (0..bytes.len()).find(|&at| bytes.get(at) == Some(&end));
    len.and_then(|len| bytes.get(..len)).unwrap_or(bytes)
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    until(0, bytes)
}

/// As much of `text` as fits in `N` bytes with a NUL after it.
pub(crate) fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    let mut field = [0; N];
    for (to, from) in field.iter_mut().take(N - 1).zip(until_nul(text)) {
        *to = *from;
    }
    field
}
