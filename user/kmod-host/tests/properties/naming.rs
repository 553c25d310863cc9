// SPDX-License-Identifier: MIT OR Apache-2.0
//! Addresses become images and symbols, as modules and generated code come and go.

use proptest::prelude::*;

use crate::image::kallsyms::SymbolInfo;
use crate::image::location::Location;
use crate::image::span::Span;
use crate::mem::Node;
use crate::table::address_map::AddressMap;
use crate::table::entries::Table;
use crate::table::generated::Function;
use crate::tables::{take, totals};
use crate::totals::module::{BuildId, Module, Symbols};
use crate::totals::Totals;
use crate::util::abi::*;
use crate::util::text::{padded, until_nul};

const TEXT: u64 = 0xffff_ffff_c000_0000;
const INIT: u64 = TEXT + 0x8000;

pub fn module(name: &str, build: u8, text: u64, symbols: &[(u32, &str)]) -> Module {
    let mut table = Symbols::with_capacity(symbols.len(), 4096).unwrap();
    for (offset, name) in symbols {
        assert!(table.add(*offset, 16, 0x12, name.as_bytes()));
    }
    table.sort();
    Module {
        key: text as usize,
        name: padded(name.as_bytes()),
        build_id: BuildId {
            bytes: [build; 32],
            len: 20,
        },
        text: Span {
            start: text,
            len: 0x1000,
        },
        init: Span {
            start: text + 0x8000,
            len: 0x1000,
        },
        watched: true,
        rules: None,
        symbols: table,
    }
}

fn directory(totals: &Totals) -> AddressMap {
    AddressMap {
        core: Span::default(),
        core_rules: None,
        its_thunks: None,
        has_init_text: false,
        ranges: totals.images.ranges().unwrap(),
    }
}

fn sample(totals: &mut Totals, address: u64) {
    let mut table = Table::new(16 << 10, true, false, Node).unwrap();
    take(
        &mut table,
        directory(totals).find(address).unwrap().0,
        1,
        &[],
        1,
    );
    totals.add_table(0, &mut table);
}

/// Each row as `image/build symbol+offset weight`, by the snapshot's rule for symbols.
fn named(totals: &Totals) -> Vec<String> {
    let (symbols, strings) = totals.images.symbols();
    let text = |bytes: &[u8]| String::from_utf8_lossy(until_nul(bytes)).into_owned();
    let name = |row: &kprof_row| {
        let id = Location(row.location).image();
        let image = totals.images.sampled().find(|image| image.id == id);
        let image = image.map_or(id.to_string(), |image| {
            format!("{}/{}", text(&image.name), image.build_id[0])
        });
        let below = symbols.iter().filter(|symbol| {
            Location(symbol.location).image() == id && symbol.location <= row.location
        });
        let symbol = below.max_by_key(|symbol| symbol.location).unwrap();
        let name = text(&strings[symbol.name as usize..][..symbol.name_len.into()]);
        format!(
            "{image} {name}+{} {}",
            row.location - symbol.location,
            row.weight
        )
    };
    let mut rows: Vec<_> = totals.counts.rows.iter().map(name).collect();
    rows.sort();
    rows
}

#[test]
fn modules_at_one_address_stay_apart_and_one_build_stays_together() {
    let mut totals = totals(0);
    for (name, build, sampled) in [
        ("red", 1, true),
        ("idle", 1, false),
        ("blue", 1, true),
        ("red", 2, true),
        ("red", 1, true),
    ] {
        let symbols = [
            (0, "first"),
            (16, name),
            (32, "next"),
            (48, "cold"),
            (KPROF_INIT_OFFSET, "init"),
        ];
        totals
            .images
            .arrive(module(name, build, TEXT, &symbols))
            .unwrap();
        if sampled {
            sample(&mut totals, TEXT + 20);
        }
        if name == "blue" {
            sample(&mut totals, INIT + 1);
        }
        totals.images.leave(TEXT as usize);
    }
    assert_eq!(
        named(&totals),
        [
            "blue/1 blue+4 1",
            "blue/1 init+1 1",
            "red/1 red+4 2",
            "red/2 red+4 1"
        ]
    );
    assert_eq!(totals.images.sampled().count(), 3);
    assert_eq!(
        totals.images.symbols().0.len(),
        7,
        "only the sampled symbols and their successors are kept"
    );
}

#[test]
fn init_text_is_a_modules_only_while_it_starts() {
    let mut totals = totals(0);
    totals.images.arrive(module("old", 1, TEXT, &[])).unwrap();
    assert!(directory(&totals).find(INIT).is_some());
    assert!(totals.images.settle(TEXT as usize));
    assert!(directory(&totals).in_module(INIT).is_none());
    totals
        .images
        .arrive(module("new", 1, INIT, &[(0, "hot")]))
        .unwrap();
    sample(&mut totals, INIT);
    assert_eq!(named(&totals), ["new/1 hot+0 1"]);
    assert!(directory(&totals).find(TEXT + 0x1000).is_none());
}

#[test]
fn generated_code_goes_by_its_name_and_counts_when_there_is_no_room_for_one() {
    let mut totals = totals(0);
    let mut table = Table::new(1 << 20, true, false, Node).unwrap();
    for names in [["bpf_a", "bpf_b"], ["bpf_b", "bpf_c"]] {
        for name in names {
            let location = table.generated.locate(
                Function {
                    image: KPROF_IMAGE_BPF,
                    name: name.as_bytes(),
                    size: 8,
                },
                7,
            );
            take(&mut table, location, 1, &[], 1);
        }
        totals.add_table(0, &mut table);
    }
    assert_eq!(
        named(&totals),
        ["2 bpf_a+7 1", "2 bpf_b+7 2", "2 bpf_c+7 1"]
    );

    for size in 0..40 {
        let location = table.generated.locate(
            Function {
                image: KPROF_IMAGE_BPF,
                name: b"bpf_many",
                size,
            },
            0,
        );
        take(&mut table, location, 1, &[], 1);
    }
    totals.add_table(0, &mut table);
    assert_eq!((totals.sum().recorded, totals.sum().without_name), (44, 8));
}

#[test]
fn kallsyms_text_is_parsed() {
    let described = |name, in_module| {
        Some(SymbolInfo {
            name,
            offset: 0x10,
            size: 0x8f,
            in_module,
        })
    };
    assert_eq!(
        SymbolInfo::parse(b"bpf_prog_1_f+0x10/0x8f"),
        described(b"bpf_prog_1_f", false)
    );
    assert_eq!(
        SymbolInfo::parse(b"a+b+0x10/0x8f [ext4]"),
        described(b"a+b", true)
    );
    assert_eq!(SymbolInfo::parse(b"0xffffffffc0001000"), None);
}

#[test]
fn the_modules_own_build_id_wins_over_firmwares() {
    let note = |byte| {
        [
            &[4, 0, 0, 0, 20, 0, 0, 0, 3, 0, 0, 0][..],
            b"GNU\0",
            &[byte; 20],
        ]
        .concat()
    };
    let linux = [&[6, 0, 0, 0, 4, 0, 0, 0, 1, 1, 0, 0][..], b"Linux\0\0\0"].concat();
    let found = BuildId::find(&[note(1), note(2), linux, note(3)].concat());
    assert_eq!((found.len, found.bytes[19], found.bytes[20]), (20, 2, 0));
    assert_eq!(BuildId::find(&note(1)[..30]).len, 0);
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn the_kernels_text_is_found_at_any_slide_and_without_its_init_text(slide in 0..480_u64, len in 1..20_000_000_u64) {
        let start = 0xffff_ffff_8100_0000 + (slide << 21);
        let is_code = |at: u64| (start..start + len).contains(&at) || (start + 0x2cf_1000..start + 0x2da_0000).contains(&at);
        prop_assert_eq!(Span::around(start + len / 3, is_code), Span { start, len });
    }

    #[test]
    fn lookup_finds_every_alias_below_and_above(starts in prop::collection::vec(0..40_u32, 0..60), offset in 0..45_u32) {
        let symbols: Vec<_> = starts.iter().map(|&start| (start, "f")).collect();
        let module = module("m", 1, TEXT, &symbols);
        let aliases = |at: Option<&u32>| starts.iter().filter(|&start| Some(start) == at).copied().collect::<Vec<_>>();
        let below = aliases(starts.iter().filter(|&&start| start <= offset).max());
        let above = aliases(starts.iter().filter(|&&start| start > offset).min());
        let found = module.symbols.around(offset).map(|group| group.iter().map(|symbol| symbol.offset).collect::<Vec<_>>());
        prop_assert_eq!(found, [below, above]);
    }
}
