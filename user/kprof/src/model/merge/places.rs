// SPDX-License-Identifier: MIT OR Apache-2.0
//! Decides which places in different captures are the same.
//!
//! Within one build of an image, offsets are: KASLR does not change them. Between builds only a
//! function's name means anything, so such an image is laid out anew, one place for each name.

use crate::model::{Capture, Doubt, Image, ImageId, ImageKind, Location, Symbol};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The made-up size of each function of an image that is laid out anew.
const SLOT: u32 = 16;
/// Where such an image has all that has no name: before its first function, and not at
/// [`Location::NONE`].
const UNNAMED: u32 = 1;

/// What the builds of one image have in common.
type Family = (ImageKind, String, Option<Doubt>);

fn family(image: &Image) -> Family {
    (image.kind, image.name.clone(), image.doubt)
}

/// The images that `locations`, which are in order, lie in; and the kernel in any case.
fn used<'a>(capture: &'a Capture, locations: &'a [Location]) -> impl Iterator<Item = &'a Image> {
    let images = locations.chunk_by(|a, b| a.image() == b.image());
    images
        .map(|chunk| chunk[0].image())
        .chain([ImageId::VMLINUX])
        .map(|id| capture.image(id))
}

/// Each image's build ID, for as long as all captures have had the same.
#[derive(Default)]
pub(super) struct Builds(FxHashMap<Family, Option<String>>);

impl Builds {
    /// True if an image that had one build so far has now turned out to have more.
    pub(super) fn note(&mut self, capture: &Capture, locations: &[Location]) -> bool {
        let mut changed = false;
        for image in used(capture, locations) {
            let only = self
                .0
                .entry(family(image))
                .or_insert_with(|| image.build_id.clone());
            changed |= only
                .take_if(|id| image.build_id.as_ref() != Some(id))
                .is_some();
        }
        changed
    }

    fn is_single(&self, image: &Image) -> bool {
        self.0.get(&family(image)).is_some_and(Option::is_some)
    }
}

struct Layout {
    image: Image,
    /// By the start of their extents.
    symbols: BTreeMap<u64, Symbol>,
    /// The offset of each name, if the image is laid out anew.
    slots: FxHashMap<String, u32>,
}

impl Layout {
    fn new(image: Image) -> Self {
        Self {
            image,
            symbols: BTreeMap::new(),
            slots: FxHashMap::default(),
        }
    }

    /// The sum's counterpart of `image`, before anything is placed in it.
    fn like(image: &Image, builds: &Builds) -> Self {
        let bare = Image {
            doubt: image.doubt,
            ..Image::new(image.kind, &image.name)
        };
        Self::new(if builds.is_single(image) {
            Image {
                path: image.path.clone(),
                build_id: image.build_id.clone(),
                link_base: image.link_base,
                text_size: image.text_size,
                init_size: image.init_size,
                ..bare
            }
        } else {
            Image {
                by_name: true,
                text_size: SLOT,
                ..bare
            }
        })
    }

    fn place(&mut self, from: &Image, offset: u32) -> u32 {
        let symbol = from.symbol_at(offset).map(|index| &from.symbols[index]);
        if symbol.is_none() && self.image.symbol_error.is_none() {
            self.image.symbol_error.clone_from(&from.symbol_error);
        }
        match (symbol, self.image.by_name) {
            (None, true) => UNNAMED,
            (None, false) => offset,
            (Some(symbol), true) => self.slot(symbol),
            (Some(symbol), false) => {
                self.keep(symbol);
                offset
            }
        }
    }

    /// Captures of one build can have been named from different files. The first has its way.
    fn keep(&mut self, symbol: &Symbol) {
        let extent = symbol.extent();
        let before = self.symbols.range(..extent.end).next_back();
        if before.is_none_or(|(_, other)| other.extent().end <= extent.start) {
            self.symbols.insert(extent.start, symbol.clone());
        }
    }

    fn slot(&mut self, symbol: &Symbol) -> u32 {
        // A BPF program's tag is a hash of its code, and so is the same on every machine.
        let name = if self.image.kind.has_file() {
            symbol.lasting_name(self.image.kind)
        } else {
            symbol.name.clone()
        };
        if let Some(&offset) = self.slots.get(&name) {
            return offset;
        }
        let offset = self.image.text_size;
        self.image.text_size = offset.saturating_add(SLOT);
        self.slots.insert(name.clone(), offset);
        self.keep(&Symbol {
            offset,
            size: SLOT,
            padding: 0,
            name,
        });
        offset
    }
}

/// The images of the sum.
pub(super) struct Places {
    layouts: Vec<Layout>,
    ids: FxHashMap<Family, ImageId>,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            layouts: Capture::default()
                .images
                .into_iter()
                .map(Layout::new)
                .collect(),
            ids: FxHashMap::default(),
        }
    }
}

impl Places {
    /// Where each of a capture's `locations`, which are in order, is in the sum.
    pub(super) fn translate(
        &mut self,
        capture: &Capture,
        locations: &[Location],
        builds: &Builds,
    ) -> FxHashMap<Location, Location> {
        self.id(capture, ImageId::VMLINUX, builds);
        let mut places = FxHashMap::default();
        for chunk in locations.chunk_by(|a, b| a.image() == b.image()) {
            let from = chunk[0].image();
            let id = self.id(capture, from, builds);
            let layout = &mut self.layouts[id.0 as usize];
            places.extend(chunk.iter().map(|&at| match at {
                Location::NONE => (at, at),
                _ if id == ImageId::USER => (at, Location::user(0)),
                _ => {
                    let offset = layout.place(capture.image(from), at.offset());
                    (at, Location::new(id, offset))
                }
            }));
        }
        places
    }

    fn id(&mut self, capture: &Capture, from: ImageId, builds: &Builds) -> ImageId {
        let image = capture.image(from);
        *self.ids.entry(family(image)).or_insert_with(|| {
            let layout = Layout::like(image, builds);
            if from <= ImageId::USER {
                self.layouts[from.0 as usize] = layout;
                return from;
            }
            self.layouts.push(layout);
            ImageId(self.layouts.len() as u32 - 1)
        })
    }

    pub(super) fn symbols(&self) -> usize {
        self.layouts.iter().map(|layout| layout.symbols.len()).sum()
    }

    pub(super) fn finish(self) -> Vec<Image> {
        let finish = |layout: Layout| Image {
            symbols: layout.symbols.into_values().collect(),
            ..layout.image
        };
        self.layouts.into_iter().map(finish).collect()
    }
}
