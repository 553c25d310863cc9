// SPDX-License-Identifier: MIT OR Apache-2.0
//! A capture's stacks as chains of functions, and what each function and each call accounts for.

use super::{FunctionId, Profile};
use crate::capture::{Capture, ImageId, Mode, Row, Sleep, StackEnd};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::{AddAssign, Range};

/// A link of a chain: a function, or the mark that stands for callers that are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame(u32);

const MARKS: [&str; 3] = ["[no stack]", "[too deep]", "[broken stack]"];

impl Frame {
    pub const NO_STACK: Self = Self(0);
    pub const TOO_DEEP: Self = Self(1);
    pub const BROKEN: Self = Self(2);

    /// `None` for a mark.
    pub fn function(self) -> Option<FunctionId> {
        self.0.checked_sub(MARKS.len() as u32).map(FunctionId)
    }

    /// Its place in [`Profile::frames`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<FunctionId> for Frame {
    fn from(id: FunctionId) -> Self {
        Self(id.0 + MARKS.len() as u32)
    }
}

/// A view was asked of a capture that has no data for it.
#[derive(Debug, thiserror::Error)]
#[error("{what} needs {needs}, and this capture was made in {} mode; record with {fix}", mode.name())]
pub struct WrongMode {
    pub what: &'static str,
    pub needs: &'static str,
    pub mode: Mode,
    pub fix: &'static str,
}

impl Profile<'_> {
    pub fn require_stacks(&self, what: &'static str) -> Result<(), WrongMode> {
        match self.capture.mode() {
            mode if has_stacks(mode) => Ok(()),
            mode => Err(WrongMode {
                what,
                needs: "stacks",
                mode,
                fix: "--mode backtrace (-g) or --mode sched",
            }),
        }
    }

    /// The measure that was asked for if the capture has it, or else the mode's usual one.
    pub fn measure(&self, asked: Option<Measure>) -> Result<Measure, WrongMode> {
        match (self.capture.mode(), asked) {
            (Mode::Sched, _) => Ok(asked.unwrap_or(Measure::OffCpu)),
            (_, None | Some(Measure::Count)) => Ok(Measure::Count),
            (mode, _) => Err(WrongMode {
                what: "that --measure",
                needs: "times off the CPU",
                mode,
                fix: "--mode sched",
            }),
        }
    }

    /// The marks and every function.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = Frame> + use<> {
        (0..(MARKS.len() + self.functions().len()) as u32).map(Frame)
    }

    pub fn frame_name(&self, frame: Frame) -> &str {
        match frame.function() {
            Some(id) => &self.function(id).name,
            None => MARKS[frame.index()],
        }
    }

    /// A mark lies in the unknown image.
    pub fn frame_image(&self, frame: Frame) -> ImageId {
        (frame.function()).map_or(ImageId::UNKNOWN, |id| self.function(id).image)
    }

    /// A name that no other frame has: outside the core kernel, `name [image]`.
    pub fn frame_label(&self, frame: Frame) -> Cow<'_, str> {
        let (name, image) = (self.frame_name(frame), self.frame_image(frame));
        let is_symbol = (frame.function()).is_some_and(|id| self.function(id).symbol().is_some());
        match self.image_label(image) {
            _ if image == ImageId::UNKNOWN || image == ImageId::VMLINUX && is_symbol => name.into(),
            kind if kind.starts_with('[') => format!("{name} {kind}").into(),
            image => format!("{name} [{image}]").into(),
        }
    }

    /// The mark that ends a chain whose walk did not reach the root.
    pub fn mark(&self, leaf: Frame, stack: u32) -> Option<Frame> {
        use crate::capture::ImageKind::{User, UserFile};
        let in_user_mode = matches!(
            self.capture.image(self.frame_image(leaf)).kind,
            User | UserFile
        );
        match self.capture.stacks[stack as usize].end {
            StackEnd::Root => None,
            StackEnd::None if in_user_mode || !has_stacks(self.capture.mode()) => None,
            StackEnd::None => Some(Frame::NO_STACK),
            StackEnd::TooDeep => Some(Frame::TOO_DEEP),
            StackEnd::Broken => Some(Frame::BROKEN),
        }
    }
}

/// Whether a mode keeps stacks.
pub fn has_stacks(mode: Mode) -> bool {
    matches!(mode, Mode::Backtrace | Mode::Sched)
}

/// How many samples or sleeps had a walk that ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct StackEnds {
    pub root: u64,
    pub too_deep: u64,
    pub broken: u64,
}

impl StackEnds {
    /// `None` if the mode keeps no stacks.
    pub fn of(capture: &Capture) -> Option<Self> {
        let mut ends = has_stacks(capture.mode()).then(Self::default)?;
        let rows = capture.rows.iter().map(|row| (row.stack, row.weight));
        for (stack, count) in rows.chain(capture.sleeps.iter().map(|s| (s.stack, s.count))) {
            match capture.stacks[stack as usize].end {
                StackEnd::None => {}
                StackEnd::Root => ends.root += count,
                StackEnd::TooDeep => ends.too_deep += count,
                StackEnd::Broken => ends.broken += count,
            }
        }
        Some(ends)
    }
}

/// What a chain, a function or a call accounts for. The times are 0 outside `sched` mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Samples, calls, or times that a task left the CPU.
    pub count: u64,
    pub asleep_ns: u64,
    pub waiting_ns: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.asleep_ns += other.asleep_ns;
        self.waiting_ns += other.waiting_ns;
    }
}

impl From<&Sleep> for Cost {
    fn from(sleep: &Sleep) -> Self {
        Self {
            count: sleep.count,
            asleep_ns: sleep.asleep_ns,
            waiting_ns: sleep.waiting_ns,
        }
    }
}

impl From<u64> for Cost {
    fn from(count: u64) -> Self {
        Self {
            count,
            ..Self::default()
        }
    }
}

/// The one number of a [`Cost`] that a view sorts or draws by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// Samples, or times that a task left the CPU
    Count,
    /// Time until the task was woken
    Asleep,
    /// Time from then until it ran
    Waiting,
    /// Both times together
    OffCpu,
}

impl Measure {
    pub fn of(self, cost: Cost) -> u64 {
        match self {
            Self::Count => cost.count,
            Self::Asleep => cost.asleep_ns,
            Self::Waiting => cost.waiting_ns,
            Self::OffCpu => cost.asleep_ns + cost.waiting_ns,
        }
    }
}

/// A function's part of a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Of the chains that end in it.
    pub own: Cost,
    /// Of the chains that hold it, however often.
    pub total: Cost,
}

/// A caller and its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    pub caller: Frame,
    pub callee: Frame,
}

/// Chains of frames, each with its cost. Chains that differ only in their call sites can repeat.
pub struct Stacks {
    frames: Vec<Frame>,
    chains: Vec<(Range<usize>, Cost)>,
    frame_count: usize,
}

impl Stacks {
    /// All of a capture's samples and sleeps. A sample from a mode without stacks is a chain of one.
    pub fn new(profile: &Profile) -> Self {
        Self::select(profile, &profile.capture.rows, &profile.capture.sleeps)
    }

    /// Some of a capture's samples and sleeps.
    pub fn select<'a>(
        profile: &Profile,
        rows: impl IntoIterator<Item = &'a Row>,
        sleeps: impl IntoIterator<Item = &'a Sleep>,
    ) -> Self {
        let rows =
            (rows.into_iter()).map(|row| (row.stack, profile.leaf(row), Cost::from(row.weight)));
        let sleeps =
            (sleeps.into_iter()).map(|s| (s.stack, profile.function_at(s.location), s.into()));
        let mut leaves: Vec<_> = rows.chain(sleeps).collect();
        leaves.sort_unstable_by_key(|&(stack, leaf, _)| (stack, leaf));
        leaves.dedup_by(|next, kept| {
            let same = (next.0, next.1) == (kept.0, kept.1);
            if same {
                kept.2 += next.2;
            }
            same
        });

        let mut frames = Vec::new();
        let mut chain = |(stack, leaf, cost): (u32, FunctionId, Cost)| {
            let start = frames.len();
            frames.extend(profile.mark(leaf.into(), stack));
            frames.extend(profile.callers(stack).rev().map(Frame::from));
            frames.push(leaf.into());
            (start..frames.len(), cost)
        };
        let chains = leaves.into_iter().map(&mut chain).collect();
        Self {
            frames,
            chains,
            frame_count: profile.frames().len(),
        }
    }

    /// Each chain, from its root to its leaf. None is empty.
    pub fn chains(&self) -> impl ExactSizeIterator<Item = (&[Frame], Cost)> {
        (0..self.chains.len()).map(|index| self.chain(index))
    }

    pub(super) fn chain(&self, index: usize) -> (&[Frame], Cost) {
        let (range, cost) = &self.chains[index];
        (&self.frames[range.clone()], *cost)
    }

    pub fn total(&self) -> Cost {
        let mut total = Cost::default();
        self.chains.iter().for_each(|&(_, cost)| total += cost);
        total
    }

    /// Every frame's share, by [`Frame::index`].
    pub fn shares(&self) -> Vec<Share> {
        let mut shares = vec![Share::default(); self.frame_count];
        let mut last_chain = vec![usize::MAX; self.frame_count];
        for (index, (chain, cost)) in self.chains().enumerate() {
            shares[chain[chain.len() - 1].index()].own += cost;
            for frame in chain {
                if std::mem::replace(&mut last_chain[frame.index()], index) != index {
                    shares[frame.index()].total += cost;
                }
            }
        }
        shares
    }

    /// The calls that `keep` accepts, in order, each with the cost of the chains that hold it,
    /// however often.
    pub fn edges(&self, keep: impl Fn(Edge) -> bool) -> Vec<(Edge, Cost)> {
        let mut edges = FxHashMap::<Edge, (Cost, usize)>::default();
        for (index, (chain, cost)) in self.chains().enumerate() {
            let calls = chain.windows(2).map(|pair| Edge {
                caller: pair[0],
                callee: pair[1],
            });
            for edge in calls.filter(|&edge| keep(edge)) {
                let (sum, last_chain) = edges.entry(edge).or_insert((Cost::default(), usize::MAX));
                if std::mem::replace(last_chain, index) != index {
                    *sum += cost;
                }
            }
        }
        let mut edges: Vec<_> = edges.into_iter().map(|(e, (cost, _))| (e, cost)).collect();
        edges.sort_unstable_by_key(|&(edge, _)| edge);
        edges
    }
}
