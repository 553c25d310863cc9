// SPDX-License-Identifier: MIT OR Apache-2.0
//! The callgrind format, for KCachegrind and `callgrind_annotate`.

use super::{describe, one_line};
use crate::capture::{ImageId, Mode};
use crate::profile::{Cost, Frame, Profile, Stacks, has_stacks};
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

/// A caller. `None` is `[all]`, which calls every root.
type Caller = Option<Frame>;

/// The calls from one function to another.
#[derive(Default)]
struct Call {
    count: u64,
    cost: Cost,
}

/// Readers add up the calls into a function to get its total. So that recursion counts once,
/// only a chain's outermost call to a function carries the chain's cost.
fn calls_in_stacks(stacks: &Stacks, frames: usize) -> BTreeMap<(Caller, Frame), Call> {
    let mut calls = BTreeMap::<_, Call>::new();
    let mut last_chain = vec![usize::MAX; frames];
    for (index, (chain, cost)) in stacks.chains().enumerate() {
        let mut caller = None;
        for &callee in chain {
            let call = calls.entry((caller, callee)).or_default();
            call.count = call.count.saturating_add(cost.count);
            if std::mem::replace(&mut last_chain[callee.index()], index) != index {
                call.cost += cost;
            }
            caller = Some(callee);
        }
    }
    calls
}

/// Writes a capture of any mode.
pub fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    let mode = profile.capture.mode();
    let (stacks, received) = (Stacks::new(profile), profile.calls());
    let calls = match mode {
        _ if has_stacks(mode) => calls_in_stacks(&stacks, received.len()),
        Mode::CallCount => BTreeMap::new(),
        _ => (profile.call_edges().into_iter())
            .map(|(edge, count)| {
                let cost = Cost::default();
                ((Some(edge.caller), edge.callee), Call { count, cost })
            })
            .collect(),
    };
    let events = match mode {
        Mode::Pc | Mode::Backtrace => "Samples",
        Mode::CallCount | Mode::CallGraph => "Calls",
        Mode::Annotated => "Samples Calls",
        Mode::Sched => "Switches AsleepNs WaitingNs",
    };
    let values = |cost: Cost, calls: u64| match mode {
        Mode::Pc | Mode::Backtrace => cost.count.to_string(),
        Mode::CallCount | Mode::CallGraph => calls.to_string(),
        Mode::Annotated => format!("{} {calls}", cost.count),
        Mode::Sched => format!("{} {} {}", cost.count, cost.asleep_ns, cost.waiting_ns),
    };

    writeln!(
        out,
        "# callgrind format\nversion: 1\ncreator: kprof\ncmd: Linux"
    )?;
    writeln!(
        out,
        "desc: Run: {}\npositions: line\nevents: {events}",
        describe(profile)
    )?;
    writeln!(
        out,
        "summary: {}",
        values(stacks.total(), received.iter().sum())
    )?;
    let shares = stacks.shares();
    let mut names = Names {
        profile,
        defined: HashSet::new(),
    };
    let mut calls = calls.into_iter().peekable();
    for function in std::iter::once(None).chain(profile.frames().map(Some)) {
        let (own, received) = function.map_or(Default::default(), |frame| {
            (shares[frame.index()].own, received[frame.index()])
        });
        let is_caller = calls
            .peek()
            .is_some_and(|((caller, _), _)| *caller == function);
        if !is_caller && own.count == 0 && received == 0 {
            continue;
        }
        writeln!(out)?;
        names.write(&mut out, ["ob", "fl", "fn"], function)?;
        writeln!(out, "0 {}", values(own, received))?;
        while let Some(((_, callee), call)) = calls.next_if(|((caller, _), _)| *caller == function)
        {
            names.write(&mut out, ["cob", "cfi", "cfn"], Some(callee))?;
            writeln!(
                out,
                "calls={} 0\n0 {}",
                call.count,
                values(call.cost, call.count)
            )?;
        }
    }
    Ok(())
}

/// Spells out each name once, and gives its number from then on.
struct Names<'p> {
    profile: &'p Profile<'p>,
    defined: HashSet<(usize, usize)>,
}

impl Names<'_> {
    /// Names a function's object, file and self. The image stands for the file too.
    fn write(&mut self, out: &mut impl Write, keys: [&str; 3], function: Caller) -> io::Result<()> {
        let profile = self.profile;
        let image = function.map_or(ImageId::VMLINUX, |frame| profile.frame_image(frame));
        // Brackets keep a reader from taking a file of that name for the source.
        let label = profile.image_label(image);
        let file = format!("[{}]", label.trim_matches(['[', ']']));
        let name = function.map_or((0, "[all]"), |f| (f.index() + 1, profile.frame_name(f)));
        let names = [(image.0 as usize, label), (image.0 as usize, &file), name];
        for (kind, (key, (id, name))) in keys.into_iter().zip(names).enumerate() {
            write!(out, "{key}=({})", id + 1)?;
            if self.defined.insert((kind, id)) {
                write!(out, " {}", one_line(name))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
