// SPDX-License-Identifier: MIT OR Apache-2.0
//! Adds up captures, one at a time, in memory that depends only on what is distinct in them.

mod places;
mod run;
mod tables;

use crate::capture::Capture;
use places::Builds;
use run::Runs;
use tables::Tables;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("does not record its event or period, so it cannot be added to others")]
    Histogram,
    #[error(
        "has {what} {this}, but the captures before it have {others}; merge each {what}'s captures \
         on their own"
    )]
    Differs {
        what: &'static str,
        this: String,
        others: String,
    },
    #[error(
        "has another rate than captures that share one rate at different speeds, and so cannot be \
         added exactly; merge each rate's captures on their own"
    )]
    Rates,
    #[error("makes the counts add up to more than 64 bits; merge fewer captures")]
    Overflow,
    #[error("makes the sum larger than a capture can be; merge fewer captures")]
    TooLarge,
}

/// The sum so far. After an error it is of no further use.
#[derive(Default)]
pub struct Sum {
    runs: Runs,
    builds: Builds,
    tables: Tables,
}

impl Sum {
    pub fn add(&mut self, capture: &Capture) -> Result<(), Error> {
        let scales = self.runs.add(capture)?;
        let locations = capture.distinct_locations();
        // What was kept by offset, or in a larger unit, is added anew in the terms that hold now.
        if self.builds.note(capture, &locations) || scales.earlier > 1 {
            let earlier = std::mem::take(&mut self.tables).finish();
            let locations = earlier.distinct_locations();
            (self.tables).add(&earlier, &locations, scales.earlier, &self.builds)?;
        }
        (self.tables).add(capture, &locations, scales.added, &self.builds)
    }

    pub fn finish(self) -> Result<Capture, Error> {
        let mut capture = self.tables.finish();
        self.runs.describe(&mut capture);
        capture.check().map_err(|_| Error::Overflow)?;
        Ok(capture)
    }
}

/// Adds `scale` times `count` to `sum`.
fn add_scaled(sum: &mut u64, count: u64, scale: u64) -> Result<(), Error> {
    let total = count.checked_mul(scale).and_then(|c| c.checked_add(*sum));
    *sum = total.ok_or(Error::Overflow)?;
    Ok(())
}
