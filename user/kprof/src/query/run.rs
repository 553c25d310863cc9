// SPDX-License-Identifier: MIT OR Apache-2.0
//! The list of views.

use super::error::Error;
use super::grid::Grid;
use super::question::{Query, Shape};
use super::selection::Selection;
use super::{flat, graph, sleeps};
use crate::model::Metric;

/// Answers a query.
///
/// ```
/// use kprof::model::{Builder, Mode};
/// use kprof::query::{self, Profile, Query, Selection};
///
/// let mut builder = Builder::new(Mode::Pc);
/// builder.sample(&["vfs_read"], 1);
/// builder.sample(&["ext4:ext4_read"], 3);
/// let capture = builder.finish();
/// let profile = Profile::new(&capture);
/// let mut grid = query::run(&Selection::all(&profile), &Query::default())?;
/// assert_eq!(grid.lines.next().map(|line| line.share), Some(75.0));
/// # Ok::<(), query::Error>(())
/// ```
pub fn run<'p>(selection: &Selection<'p>, query: &Query) -> Result<Grid<'p>, Error> {
    if let Some(measure) = query.measure {
        measure.require(selection.profile.capture, "that --measure")?;
    }
    let is_of_sleeps = selection.first().table.measures(Metric::Switches);
    match query.shape {
        Shape::Flat if is_of_sleeps => sleeps::list(selection, query),
        Shape::Flat => flat::list(selection, query),
        Shape::Tree(direction) => graph::tree(selection, query, direction),
        Shape::Arcs => graph::arcs(selection, query),
        Shape::Callers(centre) => graph::callers(selection, query, centre),
    }
}
