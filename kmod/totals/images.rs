// SPDX-License-Identifier: GPL-2.0

//! The images that locations refer to, and the symbols of the sampled ones.
//!
//! All of a module's text symbols are at hand while it is loaded. Those around a sampled location
//! are copied to a list that outlives it. A module that goes unsampled leaves nothing.

use core::ops;

use super::list::{Budget, IndexedList};
use super::module::Module;
use crate::image::location::Location;
use crate::image::span::Span;
use crate::sys::mem::{List, NoMemory};
use crate::table::address_map::Range;
use crate::table::generated::{Function, Generated};
use crate::util::abi::{kprof_image, kprof_symbol, KPROF_IMAGE_FIRST_MODULE, KPROF_INIT_OFFSET};
use crate::util::hash::{hash_bytes, mix, spread};
use crate::util::plain::Plain;
use crate::util::sort::sort_by_key;

/// `st_info` of a global function.
const GLOBAL_FUNCTION: u8 = 0x12;

const REMEMBERED: usize = 16384;

struct Image {
    facts: kprof_image,
    module: Option<Module>,
    sampled: bool,
}

pub(crate) struct Images {
    /// By id, from `KPROF_IMAGE_FIRST_MODULE`. One that is neither loaded nor sampled is free.
    images: List<Image>,
    symbols: IndexedList<kprof_symbol>,
    strings: List<u8>,
    /// The offsets for further generated functions, each of which gets a place of its own.
    free_offsets: ops::Range<u32>,
    /// Some locations whose symbols have been kept, each at its hash. The same few return
    /// addresses are in every stack, and finding their symbols anew would be most of a spill.
    kept: List<u64>,
}

impl Images {
    pub(crate) fn new() -> Result<Self, NoMemory> {
        Ok(Self {
            images: List::new(),
            symbols: IndexedList::new(),
            strings: List::new(),
            free_offsets: 0..u32::MAX,
            kept: List::filled(REMEMBERED, 0)?,
        })
    }

    fn modules(&mut self) -> impl Iterator<Item = &mut Option<Module>> {
        self.images.iter_mut().map(|image| &mut image.module)
    }

    /// Takes note of a module, and forgets whatever was at its addresses.
    pub(crate) fn arrive(&mut self, module: Module) -> Result<(), NoMemory> {
        // A module that is announced a second time keeps its id, which samples may carry already.
        let itself = |old: &Module| {
            (old.key, old.name, old.text, old.build_id)
                == (module.key, module.name, module.text, module.build_id)
        };
        let known = self
            .images
            .iter()
            .position(|old| old.module.as_ref().is_some_and(itself));
        self.leave(module.key);
        self.vacate(&module.text);
        self.vacate(&module.init);
        let mut facts = kprof_image {
            id: 0,
            build_id_len: module.build_id.len,
            text_start: module.text.start,
            text_size: module.text.len as u32,
            init_size: module.init.len as u32,
            build_id: module.build_id.bytes,
            name: module.name,
        };
        let same_build = |old: &kprof_image| {
            facts.build_id_len != 0
                && (old.name, old.build_id, old.text_size)
                    == (facts.name, facts.build_id, facts.text_size)
        };
        let again = self
            .images
            .iter()
            .position(|old| old.module.is_none() && old.sampled && same_build(&old.facts));
        let free = || {
            self.images
                .iter()
                .position(|old| old.module.is_none() && !old.sampled)
        };
        let index = known.or(again).or_else(free).unwrap_or(self.images.len());
        if index == self.images.len() {
            self.images.push(Image {
                facts,
                module: None,
                sampled: false,
            })?;
        }
        let image = &mut self.images[index];
        facts.id = KPROF_IMAGE_FIRST_MODULE + index as u32;
        if image.sampled {
            facts.init_size = facts.init_size.max(image.facts.init_size);
        }
        (image.facts, image.module) = (facts, Some(module));
        Ok(())
    }

    /// Forgets code that was freed without notice, now that something else is in its place.
    pub(crate) fn vacate(&mut self, span: &Span) {
        for module in self.modules() {
            module.take_if(|module| module.text.overlaps(span));
            if let Some(module) = module.as_mut().filter(|module| module.init.overlaps(span)) {
                module.init = Span::default();
            }
        }
    }

    /// Forgets a module's init text, which is about to be freed without notice. False if the
    /// module is not a watched one.
    pub(crate) fn settle(&mut self, key: usize) -> bool {
        let module = self
            .modules()
            .flatten()
            .find(|module| module.key == key && module.watched);
        module.map(|module| module.init = Span::default()).is_some()
    }

    pub(crate) fn leave(&mut self, key: usize) {
        for module in self.modules() {
            module.take_if(|module| module.key == key);
        }
    }

    pub(crate) fn leave_all(&mut self) {
        self.modules().for_each(|module| *module = None);
    }

    /// Where the loaded modules are, in address order.
    pub(crate) fn ranges(&self) -> Result<List<Range>, NoMemory> {
        let mut ranges = List::new();
        for image in self.images.iter() {
            let Some(module) = &image.module else {
                continue;
            };
            let base = |offset| Location::new(image.facts.id, offset);
            let text = Range {
                span: module.text,
                base: base(0),
                watched: module.watched,
                rules: module.rules,
            };
            let init = Range {
                span: module.init,
                base: base(KPROF_INIT_OFFSET),
                rules: None,
                ..text
            };
            for range in [text, init].into_iter().filter(|range| range.span.len != 0) {
                ranges.push(range)?;
            }
        }
        sort_by_key(&mut ranges, |range| range.span.start);
        Ok(ranges)
    }

    /// Turns a location from a CPU's table into one for the totals, and keeps its symbols.
    #[inline(always)]
    pub(crate) fn keep(
        &mut self,
        location: Location,
        generated: &Generated,
        budget: &mut Budget,
    ) -> Result<Location, NoMemory> {
        match location.generated_entry() {
            Some(entry) => {
                let start = self.keep_function(generated.get(entry).ok_or(NoMemory)?, budget)?;
                Ok(Location(start + u64::from(location.offset())))
            }
            None => self.keep_symbols(location, budget).map(|()| location),
        }
    }

    /// Keeps the symbols around a location, if it is in a module.
    #[inline(always)]
    pub(crate) fn keep_symbols(
        &mut self,
        location: Location,
        budget: &mut Budget,
    ) -> Result<(), NoMemory> {
        let home = spread(mix(0, location.0), REMEMBERED);
        if location.image() >= KPROF_IMAGE_FIRST_MODULE && self.kept[home] != location.0 {
            self.copy_symbols(location, budget)?;
            self.kept[home] = location.0;
        }
        Ok(())
    }

    #[inline(never)]
    fn copy_symbols(&mut self, location: Location, budget: &mut Budget) -> Result<(), NoMemory> {
        let index = location.image().wrapping_sub(KPROF_IMAGE_FIRST_MODULE) as usize;
        let Some(Image {
            module, sampled, ..
        }) = self.images.get_mut(index)
        else {
            return Ok(());
        };
        let module = module.as_ref().ok_or(NoMemory)?;
        for aliases in module.symbols.around(location.offset()) {
            let Some(first) = aliases.first() else {
                continue;
            };
            let start = Location::new(location.image(), first.offset).0;
            let hash = mix(0, start);
            if self
                .symbols
                .find(hash, |known| known.location == start)
                .is_some()
            {
                continue;
            }
            for symbol in aliases {
                let kept = kprof_symbol {
                    location: start,
                    size: symbol.size,
                    elf_info: symbol.elf_info,
                    ..Plain::ZERO
                };
                push_symbol(
                    &mut self.symbols,
                    &mut self.strings,
                    hash,
                    kept,
                    module.symbols.name(symbol),
                    budget,
                )?;
                *sampled = true;
            }
        }
        *sampled = true;
        Ok(())
    }

    #[inline(never)]
    fn keep_function(
        &mut self,
        function: Function<'_>,
        budget: &mut Budget,
    ) -> Result<u64, NoMemory> {
        let Function { image, name, size } = function;
        let hash = hash_bytes(name);
        let same = |known: &kprof_symbol| {
            (Location(known.location).image(), known.size) == (image, size)
                && self.strings[known.name as usize..][..known.name_len.into()] == *name
        };
        if let Some(index) = self.symbols.find(hash, same) {
            return Ok(self.symbols[index].location);
        }
        let location = Location::new(image, self.free_offsets.start).0;
        if size.max(1) as usize > self.free_offsets.len() {
            return Err(budget.refuse());
        }
        let symbol = kprof_symbol {
            location,
            size,
            elf_info: GLOBAL_FUNCTION,
            ..Plain::ZERO
        };
        push_symbol(
            &mut self.symbols,
            &mut self.strings,
            hash,
            symbol,
            name,
            budget,
        )?;
        self.free_offsets.start += size.max(1);
        Ok(location)
    }

    /// Forgets what was sampled. The loaded modules keep their ids.
    pub(crate) fn reset(&mut self) {
        self.images
            .iter_mut()
            .for_each(|image| image.sampled = false);
        (self.symbols, self.strings) = (IndexedList::new(), List::new());
        self.free_offsets = 0..u32::MAX;
        self.kept.fill(0);
    }

    /// One more than the highest id of an image.
    pub(crate) fn ids(&self) -> usize {
        KPROF_IMAGE_FIRST_MODULE as usize + self.images.len()
    }

    /// Forgets all but the symbols that are marked by their index, and the images that are marked
    /// by their id. No BPF program that stays lies in `free_offsets`.
    pub(crate) fn retain(
        &mut self,
        symbols: &[bool],
        images: &[bool],
        free_offsets: ops::Range<u32>,
    ) {
        let mut end = 0;
        self.symbols.rebuild(|index, mut symbol, kept| {
            if symbols[index] {
                let (first, len) = (symbol.name as usize, usize::from(symbol.name_len));
                let hash = match Location(symbol.location).image() {
                    KPROF_IMAGE_FIRST_MODULE.. => mix(0, symbol.location),
                    _ => hash_bytes(&self.strings[first..][..len]),
                };
                self.strings.copy_within(first..first + len, end);
                symbol.name = end as u32;
                end += len;
                kept.push(hash, symbol);
            }
        });
        self.strings.truncate(end);
        let modules = &images[KPROF_IMAGE_FIRST_MODULE as usize..];
        for (image, &is_used) in self.images.iter_mut().zip(modules) {
            image.sampled &= is_used;
        }
        // Watchers tell locations apart by their numbers, so none is used again without need.
        if self.free_offsets.len() < free_offsets.len() / 2 {
            self.free_offsets = free_offsets;
        }
        self.kept.fill(0);
    }

    /// Gives back the room that it does not use.
    pub(crate) fn shrink(&mut self, budget: &mut Budget) -> Result<(), NoMemory> {
        self.symbols.shrink(budget)?;
        budget.shrink(&mut self.strings)
    }

    pub(crate) fn sampled(&self) -> impl Iterator<Item = &kprof_image> {
        self.images
            .iter()
            .filter(|image| image.sampled)
            .map(|image| &image.facts)
    }

    pub(crate) fn symbols(&self) -> (&[kprof_symbol], &[u8]) {
        (&self.symbols, &self.strings)
    }
}

fn push_symbol(
    symbols: &mut IndexedList<kprof_symbol>,
    strings: &mut List<u8>,
    hash: u64,
    symbol: kprof_symbol,
    name: &[u8],
    budget: &mut Budget,
) -> Result<(), NoMemory> {
    budget.reserve(strings, name.len())?;
    let symbol = kprof_symbol {
        name: strings.len() as u32,
        name_len: name.len() as u16,
        ..symbol
    };
    symbols.push(hash, symbol, budget)?;
    strings.extend(name)
}
