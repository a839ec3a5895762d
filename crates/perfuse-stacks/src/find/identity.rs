//! Telling whether a file is the one that was mapped.

use crate::elf::Elf;
use perfuse_records::FileId;

/// The kernel's generations of an inode have 32 bits. Above them we count how often the file has been overwritten.
const OVERWRITE: u64 = 1 << 32;
/// Above that we number the libraries in an archive.
const MEMBER: u64 = 1 << 52;

/// Why a module's file is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    Missing,
    /// It is there, and cannot be opened or holds no ELF code.
    Unreadable,
    OtherBuildId,
    /// It has no build id, and its inode or its times say that it may be another.
    Unverified,
    /// It was written to after it was mapped.
    Overwritten,
}

/// What a record says about the file that it maps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    Unknown,
    BuildId(Vec<u8>),
    Inode { device: u64, inode: u64, generation: u64 },
}

impl Identity {
    pub(crate) fn of(file: FileId<'_>) -> Self {
        match file {
            FileId::BuildId(id) if id.iter().any(|&byte| byte != 0) => Self::BuildId(id.to_vec()),
            FileId::Inode { major, minor, inode, generation } if inode != 0 => {
                Self::Inode { device: u64::from(major) << 32 | u64::from(minor), inode, generation }
            }
            _ => Self::Unknown,
        }
    }

    /// The reverse of [`of`](Self::of).
    pub(crate) fn file_id(&self) -> FileId<'_> {
        match *self {
            Self::Unknown => FileId::Unknown,
            Self::BuildId(ref id) => FileId::BuildId(id),
            Self::Inode { device, inode, generation } => {
                FileId::Inode { major: (device >> 32) as u32, minor: device as u32, inode, generation }
            }
        }
    }

    /// That of what the file holds after it has been overwritten in place, which the kernel does not tell apart.
    pub(crate) fn overwritten(&self) -> Self {
        self.later(OVERWRITE)
    }

    /// That of another library in the same archive.
    pub(crate) fn next_member(&self) -> Self {
        self.later(MEMBER)
    }

    fn later(&self, step: u64) -> Self {
        match *self {
            Self::Inode { device, inode, generation } => {
                Self::Inode { device, inode, generation: generation.wrapping_add(step) }
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn build_id(&self) -> Option<&[u8]> {
        match self {
            Self::BuildId(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn check(&self, elf: &Elf) -> Result<(), Lack> {
        match self {
            Self::BuildId(id) if !has_id(elf, id) => Err(Lack::OtherBuildId),
            // Overlayfs and Btrfs show another device than the kernel records, and overlayfs tags the inode's top bits.
            Self::Inode { inode, .. } if elf.source.inode().map(|own| own as u32) != Some(*inode as u32) => {
                Err(Lack::Unverified)
            }
            _ => Ok(()),
        }
    }

    /// A form that tells all identities apart.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Unknown => Vec::new(),
            Self::BuildId(id) => [b"b", &id[..]].concat(),
            Self::Inode { device, inode, generation } => format!("i{device:x}.{inode:x}.{generation:x}").into_bytes(),
        }
    }
}

/// Recordings hold at most 20 bytes of an id, and old ones pad a shorter id with zeros.
pub(crate) fn same_build_id(a: &[u8], b: &[u8]) -> bool {
    (0..20).all(|at| a.get(at).unwrap_or(&0) == b.get(at).unwrap_or(&0))
}

pub(super) fn has_id(elf: &Elf, id: &[u8]) -> bool {
    elf.build_id.as_ref().is_some_and(|own| same_build_id(own, id))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The paths, such as `ab/cdef`, under which an id that may be padded is filed.
pub(super) fn spellings(id: &[u8]) -> impl Iterator<Item = String> {
    let unpadded = [16, 8].into_iter().filter(|&len| id.len() > len && id[len..].iter().all(|&byte| byte == 0));
    let lens = [id.len()].into_iter().chain(unpadded).filter(|&len| len > 1);
    lens.map(|len| format!("{}/{}", hex(&id[..1]), hex(&id[1..len])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_does_not_make_another_id() {
        let padded = [[7; 8], [0; 8]].concat();
        assert!(same_build_id(&[7; 8], &padded));
        assert!(!same_build_id(&[7; 8], &[7; 9]));
        assert_eq!(spellings(&padded).last().unwrap(), "07/07070707070707");
    }
}
