// SPDX-License-Identifier: MIT OR Apache-2.0
//! Why the programs' parts of stacks are short.

use crate::model::{StackEnd, TaskId};
use crate::query::Selection;
use crate::util::percent;
use crate::util::text::some_of;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most programs that a warning names.
const MAX_PROGRAMS: usize = 3;

const REASONS: [(StackEnd, &str); 3] = [
    (
        StackEnd::UserNoFrame,
        "the frame pointers end there, as in code that has none; build it with \
         -fno-omit-frame-pointer",
    ),
    (
        StackEnd::UserUnread,
        "the next frame could not be read or named, as when its memory is paged out or the frame \
         pointer is wrong",
    ),
    (StackEnd::User32Bit, "32-bit code is not followed"),
];

/// A warning for each reason, with the programs that it is most often found in.
pub(super) fn short(selection: &Selection) -> Vec<String> {
    let (profile, selection) = (selection.profile, selection.holding_chosen());
    let part = selection.with_stacks("").ok();
    let Some(part) = part.filter(|_| profile.capture.has_user_stacks()) else {
        return Vec::new();
    };
    let count = part.table.count();
    let mut sums = FxHashMap::<(StackEnd, TaskId), u64>::default();
    for at in part.indexes().map(|index| index as usize) {
        let row = part.table.keys_at(at);
        let end = profile.capture.stack(row.stack).end;
        *sums.entry((end, row.task)).or_default() += part.table.value_at(at, count);
    }
    sums.retain(|&(end, _), _| end != StackEnd::None);
    let all = sums.values().sum();
    let warning = |&(end, reason): &(StackEnd, &str)| {
        let mut programs = BTreeMap::<&str, u64>::new();
        for (&(_, task), sum) in sums.iter().filter(|(key, _)| key.0 == end) {
            *programs.entry(profile.process_name(task)).or_default() += sum;
        }
        let mut programs = Vec::from_iter(programs);
        programs.sort_by_key(|&(_, count)| Reverse(count));
        let short = programs.iter().map(|(_, count)| count).sum();
        let names = some_of(programs.iter().map(|&(name, _)| name.into()), MAX_PROGRAMS);
        (short > 0).then(|| {
            format!(
                "user stacks that end before their program's start: {short} of {all} ({:.1}%), in \
                 {names}; {reason}",
                percent(short, all)
            )
        })
    };
    REASONS.iter().filter_map(warning).collect()
}
