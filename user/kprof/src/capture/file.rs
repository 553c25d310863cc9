// SPDX-License-Identifier: MIT OR Apache-2.0
//! The outside of a capture file: its header, checksums and compression.

use super::{Capture, sections};
use std::io::{self, Read};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MAGIC: &[u8; 8] = b"KPROFCAP";
/// Rises only for a change that older readers must not ignore.
pub const VERSION: u32 = 1;
pub const MAX_PACKED: u64 = 256 << 20;
pub const MAX_UNPACKED: u64 = 1 << 30;

// Above what the module's largest totals can hold.
pub(super) const MAX_FACTS_BYTES: usize = 8 << 20;
pub(crate) const MAX_NAMES: u64 = 1 << 23;
pub(crate) const MAX_ENTRIES: u64 = 1 << 25;
pub(crate) const MAX_FRAMES: u64 = 1 << 27;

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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is not a kprof capture")]
    Foreign,
    #[error("the capture is cut short, at {0} bytes; copy or record it again")]
    Cut(usize),
    #[error("the capture is damaged ({0}); copy or record it again")]
    Damaged(&'static str),
    #[error("the capture has format version {0}, newer than this kprof's {VERSION}; upgrade kprof")]
    Newer(u32),
    #[error(
        "the capture is larger than the limit of {} MiB, or {} MiB unpacked",
        MAX_PACKED >> 20,
        MAX_UNPACKED >> 20
    )]
    TooLarge,
}

/// Whether `bytes` are a capture or the start of one.
pub fn is_capture(bytes: &[u8]) -> bool {
    !bytes.is_empty() && (bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes))
}

impl Capture {
    /// The contents of a capture file. Reading them back gives the rows in sorted order.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let unpacked = sections::encode(self)?;
        let packed = zstd::bulk::compress(&unpacked, 7)?;
        if packed.len() as u64 > MAX_PACKED || unpacked.len() as u64 > MAX_UNPACKED {
            return Err(io::Error::other(Error::TooLarge));
        }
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
        if header.packed_len > MAX_PACKED || header.unpacked_len > MAX_UNPACKED {
            return Err(Error::TooLarge);
        }
        if header.packed_len > packed.len() as u64 {
            return Err(Error::Cut(bytes.len()));
        }
        if header.packed_crc != crc32fast::hash(packed) {
            return Err(Error::Damaged("its checksum is wrong"));
        }
        let mut unpacked = Vec::new();
        let len = header.unpacked_len.get();
        zstd::Decoder::with_buffer(packed)
            .and_then(|decoder| decoder.take(len + 1).read_to_end(&mut unpacked))
            .ok()
            .filter(|&read| read as u64 == len)
            .ok_or(Error::Damaged("it does not unpack"))?;
        Self::from_sections(&unpacked)
    }

    /// Reads what a capture file unpacks to. A fuzzer starts here, behind the checksums.
    pub fn from_sections(unpacked: &[u8]) -> Result<Self, Error> {
        sections::decode(unpacked).map_err(Error::Damaged)
    }
}
