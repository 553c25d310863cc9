// SPDX-License-Identifier: GPL-2.0

//! The hash of every table.

/// Folds `value` into a hash. The upper bits are the good ones.
#[inline(always)]
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash as an index below `len`.
#[inline(always)]
pub(crate) fn spread(hash: u64, len: usize) -> usize {
    (u128::from(hash).wrapping_mul(len as u128) >> 64) as usize
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().fold(1, |hash, &byte| mix(hash, byte.into()))
}
