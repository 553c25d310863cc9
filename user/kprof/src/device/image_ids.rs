// SPDX-License-Identifier: MIT OR Apache-2.0
//! The module's locations as a capture's.

use super::error::Error;
use super::snapshot::Snapshot;
use crate::abi::{self, kprof_image, kprof_status};
use crate::model::{Image, ImageId, Location};
use rustc_hash::FxHashMap;

/// Translates the module's image ids, which can have holes, into a capture's.
pub(crate) struct ImageIds {
    known: FxHashMap<u32, ImageId>,
    /// That of [`Image::folded`], which follows the modules in a run that has been folded.
    pub(super) folded: Option<ImageId>,
}

impl ImageIds {
    pub(crate) fn new(snapshot: &Snapshot) -> Result<Self, Error> {
        let fixed = [
            (abi::KPROF_IMAGE_VMLINUX, ImageId::VMLINUX),
            (abi::KPROF_IMAGE_BPF, ImageId::BPF),
            (abi::KPROF_IMAGE_FTRACE, ImageId::FTRACE),
        ];
        let modules = snapshot.entries::<kprof_image>(abi::KPROF_SECTION_IMAGES)?;
        let mut ids = (Image::fixed().len() as u32..).map(ImageId);
        let modules = modules.map(|image| image.id).zip(&mut ids);
        let known = modules.chain(fixed).collect();
        let mut status = snapshot.entries::<kprof_status>(abi::KPROF_SECTION_STATUS)?;
        let is_folded = status.any(|status| status.folds > 0);
        let folded = ids.next().filter(|_| is_folded);
        Ok(Self { known, folded })
    }

    pub(crate) fn location(&self, location: u64) -> Location {
        if Location(location).user_address().is_some() {
            return Location(location);
        }
        if let Some(folded) = self
            .folded
            .filter(|_| location == u64::from(abi::KPROF_FOLDED_LOCATION))
        {
            return Location::new(folded, 0);
        }
        let image = self.known.get(&((location >> 32) as u32));
        Location::new(image.copied().unwrap_or(ImageId::UNKNOWN), location as u32)
    }
}
