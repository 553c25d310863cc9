// SPDX-License-Identifier: GPL-2.0

//! Adding a CPU's counted calls to the totals.

use super::rows::arc_hash;
use super::Totals;
use crate::image::location::Location;
use crate::table::address_map::AddressMap;
use crate::table::arcs::Arcs;
use crate::util::abi::kprof_arc;

impl Totals {
    /// Adds calls that `cpu` counted while `map` held, and gives their number.
    #[inline(never)]
    pub(crate) fn add_arcs(&mut self, cpu: u32, arcs: &Arcs, map: &AddressMap) -> u64 {
        let (mut recorded, mut lost) = (0, arcs.lost);
        self.tasks.spills += 1;
        for (return_address, callee, calls) in arcs.iter() {
            // Only the kernel and modules have hooks, so a callee is never generated code. A
            // caller may be, at an address that an unwatched module once had.
            let certain = |address| map.find(address).map(|(location, _)| location);
            let likely = || map.in_module(callee).map(|(location, _)| location);
            let callee = certain(callee)
                .or_else(likely)
                .unwrap_or(Location::unknown(callee));
            let caller = return_address.map_or(Location(0), |to| {
                certain(to - 1).unwrap_or(Location::unknown(to - 1))
            });
            let found = self.arc(caller, callee);
            match found.or_else(|| self.make_room().then(|| self.arc(caller, callee))?) {
                Some(index) => {
                    self.counts.arcs[index].calls += calls;
                    recorded += calls;
                }
                None => lost += calls,
            }
        }
        let books = &mut self.books[cpu as usize];
        let calls = recorded + arcs.filtered + lost;
        books.calls += calls;
        books.calls_filtered += arcs.filtered;
        books.calls_lost += lost;
        calls
    }

    /// The index of an arc, which is added if it is new.
    fn arc(&mut self, caller: Location, callee: Location) -> Option<usize> {
        self.images.keep_symbols(caller, &mut self.budget).ok()?;
        self.images.keep_symbols(callee, &mut self.budget).ok()?;
        let new = kprof_arc {
            caller: caller.0,
            callee: callee.0,
            calls: 0,
        };
        let same = |old: &kprof_arc| (old.caller, old.callee) == (new.caller, new.callee);
        let hash = arc_hash(caller.0, callee.0);
        let arcs = &mut self.counts.arcs;
        arcs.find(hash, same)
            .or_else(|| arcs.push(hash, new, &mut self.budget).ok())
    }
}
