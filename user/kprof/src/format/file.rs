// SPDX-License-Identifier: MIT OR Apache-2.0
//! The outside of a capture file: its header, checksums and compression.

use super::error::{Error, VERSION};
use super::sections;
use crate::model::{Capture, Limit};
use std::io;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MAGIC: &[u8; 8] = b"KPROFCAP";
const MIB: u64 = 1 << 20;
pub const MAX_PACKED: u64 = 256 * MIB;
const MAX_UNPACKED: u64 = 1024 * MIB;
/// Real captures unpack to a few times their size. One that grows this much, and to more than
/// `SMALL`, was made to use up its reader's memory.
const MAX_GROWTH: u64 = 1000;
const SMALL: u64 = 4 * MIB;
/// Likewise for a table's entries, of which real captures have under one for each byte.
const MAX_ENTRIES_A_BYTE: u64 = 64;
const FEW_ENTRIES: u64 = 1 << 16;
const ZSTD_LEVEL: i32 = 7;

/// The same in every version.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: U32,
    packed_crc: U32,
    packed_len: U64,
    unpacked_len: U64,
    /// Of the fields above, so that damage is not taken for a cut or for a later version.
    header_crc: U32,
}

impl Header {
    fn crc(&self) -> u32 {
        crc32fast::hash(&self.as_bytes()[..std::mem::offset_of!(Self, header_crc)])
    }
}

fn check_sizes(packed: u64, unpacked: u64) -> Result<(), Error> {
    let limit = if packed > MAX_PACKED {
        Limit::new("MiB", MAX_PACKED / MIB)
    } else if unpacked > MAX_UNPACKED {
        Limit::new("MiB unpacked", MAX_UNPACKED / MIB)
    } else if unpacked > SMALL.max(packed * MAX_GROWTH) {
        Limit::new("times its size when unpacked", MAX_GROWTH)
    } else {
        return Ok(());
    };
    Err(Error::PastLimit(limit))
}

fn check_entries(packed: &[u8], unpacked: &[u8]) -> Result<(), Error> {
    let most = FEW_ENTRIES.max(packed.len() as u64 * MAX_ENTRIES_A_BYTE);
    sections::check_entries(
        unpacked,
        Limit::new("entries in a table, for a file of its size", most),
    )
}

/// Whether `bytes` are a capture or the start of one.
pub fn is_capture(bytes: &[u8]) -> bool {
    !bytes.is_empty() && (bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes))
}

impl Capture {
    /// The contents of a capture file. Reading them back gives the rows in sorted order.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let unpacked = sections::encode(self)?;
        let packed = zstd::bulk::compress(&unpacked, ZSTD_LEVEL)?;
        check_sizes(packed.len() as u64, unpacked.len() as u64).map_err(io::Error::other)?;
        check_entries(&packed, &unpacked).map_err(io::Error::other)?;
        let mut header = Header {
            magic: *MAGIC,
            version: VERSION.into(),
            packed_crc: crc32fast::hash(&packed).into(),
            packed_len: (packed.len() as u64).into(),
            unpacked_len: (unpacked.len() as u64).into(),
            header_crc: 0.into(),
        };
        header.header_crc = header.crc().into();
        Ok([header.as_bytes(), &packed].concat())
    }

    /// Reads the contents of a capture file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        if !is_capture(bytes) {
            return Err(Error::Foreign);
        }
        let (header, packed) =
            Header::read_from_prefix(bytes).map_err(|_| Error::Cut(bytes.len()))?;
        if header.header_crc != header.crc() {
            return Err(Error::Damaged("its header's checksum is wrong"));
        }
        if header.version > VERSION {
            return Err(Error::Newer(header.version.get()));
        }
        check_sizes(header.packed_len.get(), header.unpacked_len.get())?;
        if header.packed_len > packed.len() as u64 {
            return Err(Error::Cut(bytes.len()));
        }
        if header.packed_crc != crc32fast::hash(packed) {
            return Err(Error::Damaged("its checksum is wrong"));
        }
        let len = header.unpacked_len.get() as usize;
        let mut unpacked = Vec::with_capacity(len);
        let mut decoder = zstd::zstd_safe::DCtx::try_create().ok_or(Error::Memory)?;
        if decoder.decompress(&mut unpacked, packed) != Ok(len) {
            return Err(Error::Damaged("it does not unpack"));
        }
        check_entries(packed, &unpacked)?;
        Self::from_sections(&unpacked)
    }

    /// Reads what a capture file unpacks to. A fuzzer starts here, behind the checksums.
    pub fn from_sections(unpacked: &[u8]) -> Result<Self, Error> {
        sections::decode(unpacked)
    }
}
