// SPDX-License-Identifier: MIT OR Apache-2.0
//! A scrape's answer: a pprof profile that a store will take, and that says what it lacks.

use super::coarsen::{Losses, coarsen};
use crate::model::Capture;
use crate::query::{Profile, Selection};
use crate::render::export::pprof;
use crate::render::{Uses, capture_warnings};
use crate::util::percent;
use std::io;

/// By default, Pyroscope refuses a whole profile that has more entries, or more bytes unpacked.
pub const DEFAULT_ENTRIES: usize = 16_000;
const DEFAULT_BYTES: usize = 4 << 20;
pub const MIN_ENTRIES: usize = 100;

/// Gives the profile, and what was given up to make it fit. Whoever allows more entries than the
/// default allows more bytes in proportion.
pub(super) fn encode(capture: &Capture, max_entries: usize) -> io::Result<(Vec<u8>, Losses)> {
    let max_bytes = max_entries.saturating_mul(DEFAULT_BYTES) / DEFAULT_ENTRIES;
    let max_bytes = max_bytes.max(DEFAULT_BYTES);
    let warnings = capture_warnings(&Selection::all(&Profile::new(capture)), Uses::ALL);
    let mut entries = max_entries;
    loop {
        let (coarse, losses) = coarsen(capture, entries);
        let mut comments = warnings.clone();
        comments.extend(losses.iter().map(|(detail, &part)| {
            let (detail, whole) = (detail.name(), capture.samples());
            format!(
                "samples without their {detail}: {part} of {whole} ({:.1}%), to limit the \
                 profile's size; raise --max-entries",
                percent(part, whole)
            )
        }));
        let (profile, mut body) = (Profile::new(&coarse), Vec::new());
        let selection = Selection::all(&profile);
        pprof::write_commented(&selection, pprof::Reader::Store, &comments, &mut body)?;
        if unpacked_len(&body) <= max_bytes || entries <= MIN_ENTRIES {
            return Ok((body, losses));
        }
        let written: usize = coarse.tables.iter().map(|table| table.len()).sum();
        entries = (written / 4 * 3).max(MIN_ENTRIES);
    }
}

/// A gzip stream ends with this.
fn unpacked_len(gzip: &[u8]) -> usize {
    gzip.last_chunk()
        .map_or(0, |&len| u32::from_le_bytes(len) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Builder, MAX_DEPTH, Mode};
    use std::io::Read;

    #[test]
    fn deep_stacks_stay_within_the_bytes_too() {
        let names = Vec::from_iter((0..20_000).map(|n| format!("function_{n}")));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let mut builder = Builder::new(Mode::Backtrace);
        for chain in names.windows(MAX_DEPTH).take(DEFAULT_ENTRIES) {
            builder.sample(chain, 1);
        }
        let capture = builder.finish();
        let unpacked = |max_entries| {
            let (body, mut bytes) = (encode(&capture, max_entries).unwrap().0, Vec::new());
            let mut gzip = flate2::read::GzDecoder::new(&body[..]);
            gzip.read_to_end(&mut bytes).unwrap();
            bytes
        };
        assert!(unpacked(usize::MAX).len() > DEFAULT_BYTES);
        let fitted = unpacked(DEFAULT_ENTRIES);
        assert!((DEFAULT_BYTES / 2..=DEFAULT_BYTES).contains(&fitted.len()));
        assert!(String::from_utf8_lossy(&fitted).contains("samples without their stack: "));
    }
}
