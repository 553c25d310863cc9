// SPDX-License-Identifier: MIT OR Apache-2.0
//! Opens the programs and libraries that were mapped, and no other file that has their path now.

use super::events::{Identity, Mapping};
use crate::model::{Capture, Doubt, Image, ImageId, ImageKind, Symbol};
use crate::symbols::Binary;
use goblin::elf::ProgramHeader;
use rustc_hash::FxHashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A program or a library.
pub(super) struct File {
    binary: Binary,
    /// Its debug file, if it is stripped and has one installed.
    debug: Option<Binary>,
    segments: Vec<ProgramHeader>,
    path: PathBuf,
}

impl File {
    /// Whether two mappings' files have the same code.
    pub(super) fn key(&self) -> (Option<String>, PathBuf, u64) {
        match &self.binary.build_id {
            Some(id) => (Some(id.clone()), PathBuf::new(), 0),
            None => (None, self.path.clone(), self.binary.metadata.ino()),
        }
    }

    fn base(&self) -> u64 {
        self.segments.iter().map(|s| s.p_vaddr).min().unwrap_or(0)
    }

    /// The offset in the image of a byte of the file.
    pub(super) fn offset(&self, byte: u64) -> Option<u32> {
        let segment = self
            .segments
            .iter()
            .find(|s| byte.wrapping_sub(s.p_offset) < s.p_filesz)?;
        let address = segment.p_vaddr.checked_add(byte - segment.p_offset)?;
        (address - self.base()).try_into().ok()
    }

    pub(super) fn image(&self) -> Image {
        Image {
            build_id: self.binary.build_id.clone(),
            link_base: self.base(),
            ..image_at(&self.path)
        }
    }

    pub(super) fn functions(&self, offsets: impl Iterator<Item = u32>) -> Vec<Symbol> {
        self.debug
            .as_ref()
            .unwrap_or(&self.binary)
            .functions(self.base(), offsets)
    }
}

fn image_at(path: &Path) -> Image {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Image {
        path: Some(path.to_string_lossy().into()),
        ..Image::new(ImageKind::UserFile, name)
    }
}

/// The image of samples that cannot be named; of a file, if it is only that which is gone.
pub(super) fn doubtful(capture: &mut Capture, doubt: Doubt, path: &Path) -> ImageId {
    let mut image = match doubt {
        Doubt::Reused => Image::new(ImageKind::UserFile, "[reused]"),
        Doubt::Missed => Image::new(ImageKind::UserFile, "[unseen]"),
        Doubt::NoFile if path == Path::new("[vdso]") => Image::new(ImageKind::UserFile, "[vdso]"),
        Doubt::NoFile => Image::new(ImageKind::UserFile, "[anon]"),
        Doubt::FileChanged => image_at(path),
    };
    image.doubt = Some(doubt);
    match capture.images.iter().position(|known| *known == image) {
        Some(index) => ImageId(index as u32),
        None => capture.add_image(image),
    }
}

/// The files that have been opened.
#[derive(Default)]
pub(super) struct Files(FxHashMap<(PathBuf, Identity), Arc<File>>);

impl Files {
    /// The file of a mapping that was there at `seen`, in nanoseconds since 1970.
    pub(super) fn open(
        &mut self,
        pid: u32,
        mapping: &Mapping,
        seen: i64,
    ) -> Result<Arc<File>, Doubt> {
        let Mapping { path, identity, .. } = mapping;
        if *identity == Identity::Inode(0) || !path.is_absolute() {
            return Err(Doubt::NoFile);
        }
        let is_mapped = |binary: &Binary| match identity {
            Identity::BuildId(id) => binary.build_id.as_ref() == Some(id),
            Identity::Inode(inode) => {
                let file = &binary.metadata;
                let times = [
                    (file.mtime(), file.mtime_nsec()),
                    (file.ctime(), file.ctime_nsec()),
                ];
                let seen = (seen / 1_000_000_000, seen % 1_000_000_000);
                file.ino() == *inode && times.iter().any(|&changed| changed <= seen)
            }
        };
        let key = (path.clone(), identity.clone());
        if let Some(file) = self.0.get(&key).filter(|file| is_mapped(&file.binary)) {
            return Ok(file.clone());
        }
        // A process that still runs shows its files even if they are deleted or in a container.
        let (start, end) = (mapping.addresses.start, mapping.addresses.end);
        let places = [
            path.clone(),
            format!("/proc/{pid}/map_files/{start:x}-{end:x}").into(),
            Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").unwrap_or(path)),
        ];
        let mut opened = places.iter().filter_map(|place| Binary::open(place).ok());
        let binary = opened.find(is_mapped).ok_or(Doubt::FileChanged)?;
        let file = Arc::new(File {
            debug: installed_debug_file(&binary),
            segments: binary.segments(),
            path: path.clone(),
            binary,
        });
        self.0.insert(key, file.clone());
        Ok(file)
    }
}

fn installed_debug_file(binary: &Binary) -> Option<Binary> {
    let id = binary.build_id.as_ref().filter(|_| !binary.has_symbols())?;
    let (start, rest) = id.split_at_checked(2)?;
    let debug = Binary::open(format!("/usr/lib/debug/.build-id/{start}/{rest}.debug").as_ref());
    debug
        .ok()
        .filter(|debug| debug.build_id == binary.build_id && debug.has_symbols())
}
