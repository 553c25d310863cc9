// SPDX-License-Identifier: MIT OR Apache-2.0
//! The one reader of ELF: headers, sections, symbol tables and notes. It touches only the parts of
//! a file that it is asked for.

use crate::util::text;
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::{SHF_EXECINSTR, SHT_NOBITS, SHT_NOTE};
use goblin::elf::{Elf, ProgramHeader, SectionHeader, Sym, Symtab};

pub(super) const MAX_SIZE: u64 = 8 << 30;

/// Why bytes could not be read as ELF.
pub(crate) enum Fault {
    /// They are not of an x86-64 ELF file.
    Foreign,
    Damaged,
}

pub(super) fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(header::ELFMAG)
}

pub(super) fn context() -> Ctx {
    Ctx::new(Container::Big, Endian::Little)
}

/// The headers of an x86-64 ELF file. Each method takes the bytes that they were read from.
pub(crate) struct Headers {
    pub file: Header,
    pub sections: Vec<SectionHeader>,
}

impl Headers {
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        if !bytes.starts_with(b"\x7fELF\x02\x01") {
            return Err(Fault::Foreign);
        }
        let file = Elf::parse_header(bytes).map_err(|_| Fault::Damaged)?;
        if file.e_machine != header::EM_X86_64 {
            return Err(Fault::Foreign);
        }
        let (offset, count) = (file.e_shoff as usize, file.e_shnum.into());
        let sections = SectionHeader::parse(bytes, offset, count, context());
        let sections = sections.map_err(|_| Fault::Damaged)?;
        Ok(Self { file, sections })
    }

    pub fn of_type(&self, kind: u32) -> impl Iterator<Item = &SectionHeader> {
        self.sections.iter().filter(move |s| s.sh_type == kind)
    }

    pub fn build_id(&self, bytes: &[u8]) -> Option<String> {
        self.of_type(SHT_NOTE)
            .find_map(|notes| build_id(contents(bytes, notes)?))
    }

    /// The symbols in the section `table`, and the section that has their names.
    pub fn symbols<'a>(
        &self,
        bytes: &'a [u8],
        table: &SectionHeader,
    ) -> Option<(Symtab<'a>, &SectionHeader)> {
        let names = self.sections.get(table.sh_link as usize)?;
        let table = contents(bytes, table)?;
        let count = table.len() / Sym::size(Container::Big);
        Some((Symtab::parse(table, 0, count, context()).ok()?, names))
    }

    /// Whether a symbol lies in a section of code.
    pub fn is_code(&self, symbol: &Sym) -> bool {
        let section = self.sections.get(symbol.st_shndx);
        section.is_some_and(|section| has_flag(section, SHF_EXECINSTR))
    }

    /// The segments that are loaded.
    pub fn segments(&self, bytes: &[u8]) -> Vec<ProgramHeader> {
        let (offset, count) = (self.file.e_phoff as usize, self.file.e_phnum.into());
        let mut all = ProgramHeader::parse(bytes, offset, count, context()).unwrap_or_default();
        all.retain(|segment| segment.p_type == PT_LOAD);
        all
    }
}

/// A section's bytes as the file has them, if it does.
pub(super) fn contents<'a>(bytes: &'a [u8], section: &SectionHeader) -> Option<&'a [u8]> {
    let rest = bytes.get(section.sh_offset as usize..)?;
    rest.get(..section.sh_size as usize)
        .filter(|_| section.sh_type != SHT_NOBITS)
}

/// The name that starts at `at` in a table of strings.
pub(super) fn c_string(strings: &[u8], at: usize) -> &[u8] {
    let rest = strings.get(at..).unwrap_or_default();
    let rest = &rest[..rest.len().min(u16::MAX.into())];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

pub(super) fn has_flag(section: &SectionHeader, flag: u32) -> bool {
    section.sh_flags & u64::from(flag) != 0
}

/// The GNU build ID in a series of little-endian ELF notes.
pub fn build_id(mut notes: &[u8]) -> Option<String> {
    use goblin::elf::note::NT_GNU_BUILD_ID;
    use zerocopy::{FromBytes, little_endian::U32};
    loop {
        let ([name_len, len, kind], rest) = <[U32; 3]>::read_from_prefix(notes).ok()?;
        let padded = |len: U32| (len.get() as usize).next_multiple_of(4);
        let (name, rest) = rest.split_at_checked(padded(name_len))?;
        if name == b"GNU\0" && kind == NT_GNU_BUILD_ID {
            return Some(text::hex(rest.get(..len.get() as usize)?));
        }
        notes = rest.get(padded(len)..)?;
    }
}
