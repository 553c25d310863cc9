// SPDX-License-Identifier: MIT OR Apache-2.0
//! The reports of who calls whom: the tree, the arcs, and one symbol's callers and callees.

use super::sheet::{self, Columns, Row, Value};
use super::{Format, Options};
use crate::capture::{Location, Mode};
use crate::profile::{Cost, Direction, Edge, Frame, Measure, Profile, Stacks, Tree, WrongMode};
use crate::text;
use std::cmp::Reverse;
use std::io::{self, Write};

#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    #[error(transparent)]
    WrongMode(#[from] WrongMode),
    #[error("this capture has no symbol {0}{1}")]
    Unknown(String, String),
    #[error("{0} is ambiguous: it can mean any of {1}; give one of those")]
    Ambiguous(String, String),
}

/// Which report of a call graph to print.
#[derive(Clone, Copy, Debug)]
pub enum View<'a> {
    Tree(Direction),
    Arcs,
    /// The callers and the callees of `SYMBOL` or `IMAGE:SYMBOL`.
    Around(&'a str),
}

enum Shape {
    Tree(Direction),
    Arcs,
    Around(Frame),
}

/// A report that the capture has the data for.
pub struct Graph<'p> {
    columns: Columns<'p>,
    shape: Shape,
    filter: Filter,
    threshold: f64,
}

/// The frames that the image and symbol filters let through.
pub(super) struct Filter(Option<Vec<bool>>);

impl Filter {
    pub fn new(profile: &Profile, options: &Options) -> Self {
        let keeps = |frame: Frame| {
            (frame.function()).is_some_and(|id| options.keeps(profile, profile.function(id)))
        };
        let filters = !(options.images.is_empty() && options.symbols.is_empty());
        Self(filters.then(|| profile.frames().map(keeps).collect()))
    }

    fn keeps(&self, frame: Frame) -> bool {
        self.0.as_ref().is_none_or(|kept| kept[frame.index()])
    }

    /// Whether a stack holds a frame that passes.
    pub fn keeps_stack(&self, profile: &Profile, leaf: Location, stack: u32) -> bool {
        let mut functions =
            std::iter::once(profile.function_at(leaf)).chain(profile.callers(stack));
        functions.any(|id| self.keeps(id.into()))
    }
}

impl<'p> Graph<'p> {
    pub fn new(
        profile: &'p Profile<'p>,
        view: View,
        options: &Options,
        measure: Measure,
    ) -> Result<Self, GraphError> {
        let mode = profile.capture.mode();
        let require_callers = |what| match mode {
            Mode::Pc | Mode::CallCount => Err(WrongMode {
                what,
                needs: "stacks or a call graph",
                mode,
                fix: "--mode backtrace (-g), call-graph, annotated or sched",
            }),
            _ => Ok(()),
        };
        let shape = match view {
            View::Tree(direction) => profile
                .require_stacks("--tree")
                .map(|()| Shape::Tree(direction))?,
            View::Arcs => require_callers("--arcs").map(|()| Shape::Arcs)?,
            View::Around(symbol) => {
                require_callers("--callers")?;
                Shape::Around(find_frame(profile, symbol)?)
            }
        };
        Ok(Self {
            columns: Columns::new(profile, measure),
            shape,
            filter: Filter::new(profile, options),
            threshold: options.threshold,
        })
    }

    pub fn write(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        match self.shape {
            Shape::Tree(direction) => self.write_tree(out, format, direction),
            Shape::Arcs => self.write_arcs(out, format),
            Shape::Around(frame) => self.write_around(out, format, frame),
        }
    }

    fn write_tree(
        &self,
        out: &mut impl Write,
        format: Format,
        direction: Direction,
    ) -> io::Result<()> {
        let Columns {
            profile,
            measure,
            whole,
            ..
        } = self.columns;
        let (capture, filter) = (profile.capture, &self.filter);
        let stacks = Stacks::select(
            profile,
            (capture.rows.iter())
                .filter(|row| filter.keeps_stack(profile, row.location, row.stack)),
            (capture.sleeps.iter()).filter(|s| filter.keeps_stack(profile, s.location, s.stack)),
        );
        let row = |frame, depth: usize, own: Cost, total| {
            let row = self.own(self.columns.cost(total), Some(own));
            self.columns
                .frame(row.data("depth", Value::Count(depth as u64)), frame, depth)
        };
        let least = (measure.of(whole) as f64 * self.threshold / 100.0).ceil() as u64;
        let nodes = Tree::new(&stacks, direction, measure).walk(least);
        let rows = nodes.map(|node| row(node.frame, node.depth, node.own, node.total));
        sheet::write(
            out,
            format,
            profile,
            row(Frame::NO_STACK, 0, whole, whole),
            rows,
        )
    }

    /// Adds a function's own samples, which only a table of samples shows.
    fn own(&self, row: Row<'p>, own: Option<Cost>) -> Row<'p> {
        let count = own.map(|own| own.count);
        match self.columns.profile.capture.mode() {
            Mode::Backtrace | Mode::Annotated => self.columns.count(row, "samples", "self", count),
            _ => row.data("samples", count.map_or(Value::Null, Value::Count)),
        }
    }

    /// The calls that `keep` accepts and that reach the threshold, largest first.
    fn edges(&self, stacks: &Stacks, keep: impl Fn(Edge) -> bool) -> Vec<(Edge, Cost)> {
        let Columns {
            profile, measure, ..
        } = self.columns;
        let mut edges = if profile.capture.mode().counts_calls() {
            let kept = profile
                .call_edges()
                .into_iter()
                .filter(|&(edge, _)| keep(edge));
            kept.map(|(edge, calls)| (edge, Cost::from(calls)))
                .collect()
        } else {
            stacks.edges(keep)
        };
        edges.retain(|&(_, cost)| self.columns.percent(cost) >= self.threshold);
        edges.sort_by_key(|&(_, cost)| Reverse(measure.of(cost)));
        edges
    }

    fn write_arcs(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        let profile = self.columns.profile;
        let keep = |edge: Edge| self.filter.keeps(edge.caller) || self.filter.keeps(edge.callee);
        let edges = self.edges(&Stacks::new(profile), keep);
        let widths = (edges.iter()).map(|(edge, _)| profile.frame_name(edge.caller).len());
        let width = widths.max().unwrap_or(0).min(48);
        let row = |(edge, cost): (Edge, Cost)| {
            let caller = Value::Text(profile.frame_name(edge.caller).into());
            let row = self
                .columns
                .image(self.columns.cost(cost), "caller_image", edge.caller);
            self.columns
                .frame(row.shown("caller", "caller", width, caller), edge.callee, 0)
        };
        let (caller, callee) = (Frame::NO_STACK, Frame::NO_STACK);
        let model = row((Edge { caller, callee }, Cost::default()));
        sheet::write(out, format, profile, model, edges.into_iter().map(row))
    }

    fn write_around(&self, out: &mut impl Write, format: Format, centre: Frame) -> io::Result<()> {
        let profile = self.columns.profile;
        let stacks = Stacks::new(profile);
        let mut share = stacks.shares()[centre.index()];
        if profile.capture.mode().counts_calls() {
            share.total = profile.calls()[centre.index()].into();
        }
        let row = |relation: &'static str, frame, cost, own| {
            let row = self.own(self.columns.cost(cost), own);
            let row = row.shown("relation", "relation", 0, Value::Text(relation.into()));
            self.columns.frame(row, frame, 0)
        };
        let itself = || row("self", centre, share.total, Some(share.own));
        let callers = self.edges(&stacks, |e| {
            e.callee == centre && self.filter.keeps(e.caller)
        });
        let callees = self.edges(&stacks, |e| {
            e.caller == centre && self.filter.keeps(e.callee)
        });
        let callers =
            (callers.into_iter()).map(|(edge, cost)| row("caller", edge.caller, cost, None));
        let callees =
            (callees.into_iter()).map(|(edge, cost)| row("callee", edge.callee, cost, None));
        sheet::write(
            out,
            format,
            profile,
            itself(),
            callers.chain([itself()]).chain(callees),
        )
    }
}

/// The one frame that `wanted` names: by a report's name for it, or else as `--symbol` would,
/// after an optional `IMAGE:`. Failing that, the end of a Rust path will do, or a name without the
/// compiler's `.isra.0`.
pub fn find_frame(profile: &Profile, wanted: &str) -> Result<Frame, GraphError> {
    const MAX_CANDIDATES: usize = 10;
    let whole_name = |frame| {
        let image = profile.image_label(profile.frame_image(frame));
        format!("{image}:{}", profile.frame_name(frame))
    };
    let is_exact =
        |&frame: &Frame| profile.frame_name(frame) == wanted || whole_name(frame) == wanted;
    let mut found: Vec<_> = profile.frames().filter(is_exact).collect();
    let (images, symbol) = match wanted.split_once(':') {
        Some((image, symbol)) if !symbol.starts_with(':') => (vec![image.into()], symbol),
        _ => (Vec::new(), wanted),
    };
    let loosely = vec![format!("*::{symbol}"), format!("{symbol}.*")];
    for (images, symbols) in [
        (Vec::new(), vec![wanted.into()]),
        (images.clone(), vec![symbol.into()]),
        (images, loosely),
    ] {
        if !found.is_empty() {
            break;
        }
        let options = Options {
            images,
            symbols,
            ..Options::default()
        };
        let filter = Filter::new(profile, &options);
        found.extend(profile.frames().filter(|&frame| filter.keeps(frame)));
    }
    match found[..] {
        [frame] => Ok(frame),
        [] => {
            let near = text::nearest(
                symbol,
                profile.frames().map(|frame| profile.frame_name(frame)),
            );
            let hint = match near[..] {
                [] => "; `kprof report` lists those that it has".into(),
                _ => format!("; the nearest are {}", near.join(", ")),
            };
            Err(GraphError::Unknown(wanted.into(), hint))
        }
        _ => {
            let names = found.iter().map(|&frame| whole_name(frame));
            Err(GraphError::Ambiguous(
                wanted.into(),
                text::some_of(names, MAX_CANDIDATES),
            ))
        }
    }
}
