//! Telling whether a file is the one that was mapped.

use super::Lack;
use crate::elf::Elf;

/// What a record says about the file that it maps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    Unknown,
    BuildId(Vec<u8>),
    Inode { device: u64, inode: u64, generation: u64 },
}

impl Identity {
    pub(crate) fn build_id(&self) -> Option<&[u8]> {
        match self {
            Self::BuildId(id) => Some(id),
            _ => None,
        }
    }

    pub(crate) fn check(&self, elf: &Elf) -> Result<(), Lack> {
        match self {
            Self::BuildId(id) if !elf.build_id.as_ref().is_some_and(|own| same_build_id(id, own)) => {
                Err(Lack::OtherBuildId)
            }
            // Overlayfs and Btrfs show another device than the kernel records, and overlayfs tags the inode's top bits.
            Self::Inode { inode, .. } if elf.source.inode().map(|own| own as u32) != Some(*inode as u32) => {
                Err(Lack::OtherInode)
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
