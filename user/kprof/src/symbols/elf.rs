// SPDX-License-Identifier: MIT OR Apache-2.0
//! Reads the symbol table and build ID of vmlinux, and touches nothing else of the file.

use super::table::{Binding, Entry};
use super::{Parsed, Problem};
use crate::device::host;
use goblin::container::Ctx;
use goblin::elf::section_header::{SHF_EXECINSTR, SHT_NOTE, SHT_SYMTAB};
use goblin::elf::{Elf, SectionHeader, Symtab, header, sym};

pub(super) fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(header::ELFMAG)
}

pub(super) fn parse(bytes: &[u8]) -> Result<Parsed, Problem> {
    let header = Elf::parse_header(bytes).map_err(|_| Problem::DamagedElf)?;
    let (Ok(container), Ok(endianness)) = (header.container(), header.endianness()) else {
        return Err(Problem::DamagedElf);
    };
    let context = Ctx::new(container, endianness);
    let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
    let sections =
        SectionHeader::parse(bytes, offset, count, context).map_err(|_| Problem::DamagedElf)?;
    let contents = |section: &SectionHeader| {
        let rest = bytes.get(section.sh_offset as usize..);
        (rest.and_then(|rest| rest.get(..section.sh_size as usize))).ok_or(Problem::DamagedElf)
    };
    let of_type = |kind| sections.iter().filter(move |s| s.sh_type == kind);

    let symtab = of_type(SHT_SYMTAB).next().ok_or(Problem::Stripped)?;
    let strtab = (sections.get(symtab.sh_link as usize)).ok_or(Problem::DamagedElf)?;
    let (symbols, strings) = (contents(symtab)?, contents(strtab)?);
    let count = symbols.len() / sym::Sym::size(container);
    let symbols = Symtab::parse(symbols, 0, count, context).map_err(|_| Problem::DamagedElf)?;

    let mut parsed = Parsed {
        build_id: of_type(SHT_NOTE).find_map(|notes| host::build_id(contents(notes).ok()?)),
        ..Parsed::default()
    };
    for symbol in symbols.iter() {
        let name = strings.get(symbol.st_name..).ok_or(Problem::DamagedElf)?;
        let name = &name[..name.len().min(u16::MAX.into())];
        let name = &name[..memchr::memchr(0, name).unwrap_or(name.len())];
        parsed.note_bound(name, symbol.st_value);
        let section = sections.get(symbol.st_shndx);
        if section.is_none_or(|section| section.sh_flags & u64::from(SHF_EXECINSTR) == 0) {
            continue;
        }
        if let Some(binding) = Binding::of_code(symbol.st_info) {
            parsed.entries.push(Entry {
                address: symbol.st_value,
                name: strtab.sh_offset as usize + symbol.st_name,
                name_len: name.len() as u16,
                size: symbol.st_size.try_into().unwrap_or(0),
                binding,
            });
        }
    }
    Ok(parsed)
}
