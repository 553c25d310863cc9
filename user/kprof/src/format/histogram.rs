// SPDX-License-Identifier: MIT OR Apache-2.0
//! The layout of /proc/profile: a step, then a count for each `step` bytes of the kernel's text.

use crate::model::{Capture, Dimension, ImageId, Location, Metric, Row, Table};
use std::ops::Range;
use zerocopy::FromBytes;

pub const MAX_SIZE: u64 = 512 << 20;
const MAX_STEP: u32 = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is empty; save a profile with `cat /dev/kprof > FILE` or `kprof save`")]
    Empty,
    #[error("the histogram is cut short, at {0} bytes; copy it again")]
    Cut(usize),
    #[error("is neither a kprof capture nor a histogram, whose first word is a small power of two")]
    Foreign,
    #[error("the histogram has the other byte order; leave out -n to read it")]
    Swapped,
}

/// The table of a histogram, which tells nothing but where the samples fell.
pub(super) fn table() -> Table {
    Table::new(&[Dimension::Location], &[Metric::Samples])
}

/// A histogram from /proc/profile, or from reading /dev/kprof.
#[derive(Clone, Copy, Debug)]
pub struct Histogram<'a> {
    step: u32,
    swapped: bool,
    counts: &'a [[u8; 4]],
}

impl<'a> Histogram<'a> {
    /// Takes the byte order from the step, unless `native_only`.
    pub fn parse(bytes: &'a [u8], native_only: bool) -> Result<Self, Error> {
        if bytes.is_empty() {
            return Err(Error::Empty);
        }
        let (words, rest) = <[[u8; 4]]>::ref_from_prefix(bytes).unwrap_or_default();
        let (first, counts) = words.split_first().ok_or(Error::Cut(bytes.len()))?;
        let native = u32::from_ne_bytes(*first);
        let swapped = native.swap_bytes() < native && !(native_only && native <= MAX_STEP);
        let step = if swapped { native.swap_bytes() } else { native };
        if !step.is_power_of_two() || step > MAX_STEP {
            Err(Error::Foreign)
        } else if swapped && native_only {
            Err(Error::Swapped)
        } else if !rest.is_empty() || counts.is_empty() {
            Err(Error::Cut(bytes.len()))
        } else {
            Ok(Self {
                step,
                swapped,
                counts,
            })
        }
    }

    /// Bytes a bin.
    pub fn step(&self) -> u32 {
        self.step
    }

    /// How much text the counts cover, if all are bins.
    pub fn span(&self) -> u64 {
        self.counts.len() as u64 * u64::from(self.step)
    }

    /// This histogram, if it is one of a kernel with `text_size` bytes of text.
    ///
    /// A step such as 256 is a small power of two in both byte orders; the size settles that.
    pub fn fitted(self, text_size: u32) -> Option<Self> {
        let other_order = Self {
            step: self.step.swap_bytes(),
            swapped: !self.swapped,
            ..self
        };
        [self, other_order].into_iter().find(|histogram| {
            let bins = (text_size / histogram.step) as usize;
            // /dev/kprof adds a word for the samples outside the text.
            histogram.step <= MAX_STEP && (bins..=bins + 1).contains(&histogram.counts.len())
        })
    }

    /// Makes a capture without symbols from a histogram that has been [`fitted`](Self::fitted).
    ///
    /// `place` is given a bin's offsets, and answers with where to count it and up to where later
    /// bins join that row. A dense histogram so needs no more rows than it has functions.
    pub fn to_capture(
        self,
        text_size: u32,
        mut place: impl FnMut(Range<u32>) -> Range<u32>,
    ) -> Capture {
        let mut capture = Capture::default();
        capture.machine.step = self.step;
        capture.image_mut(ImageId::VMLINUX).text_size = text_size;
        let count = |word: [u8; 4]| match u32::from_ne_bytes(word) {
            count if self.swapped => u64::from(count.swap_bytes()),
            count => u64::from(count),
        };
        let mut rows = Vec::<(Location, u64)>::new();
        let bins = self.counts.len().min((text_size / self.step) as usize);
        let (bins, outside) = self.counts.split_at(bins);

        // Most bins are empty, and a block of them is tested at once.
        const BLOCK: usize = 32;
        let mut row_end = 0;
        for (block, first) in bins.chunks(BLOCK).zip((0usize..).step_by(BLOCK)) {
            if block.iter().fold(0, |any, &w| any | u32::from_ne_bytes(w)) == 0 {
                continue;
            }
            for (&word, bin) in block.iter().zip(first..) {
                let start = bin as u32 * self.step;
                match (count(word), rows.last_mut()) {
                    (0, _) => {}
                    (weight, Some((_, samples))) if start < row_end => *samples += weight,
                    (weight, _) => {
                        let range = place(start..start + self.step);
                        let location = Location::new(ImageId::VMLINUX, range.start);
                        rows.push((location, weight));
                        row_end = range.end;
                    }
                }
            }
        }
        if let Some(weight @ 1..) = outside.first().copied().map(count) {
            rows.push((Location::NONE, weight));
        }
        let rows = rows.into_iter().map(|(location, samples)| Row {
            location,
            values: [(Metric::Samples, samples)].into(),
            ..Row::default()
        });
        capture.tables.push(table().with_rows(rows));
        capture
    }
}
