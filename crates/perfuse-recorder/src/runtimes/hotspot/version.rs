//! Which JVM a `libjvm.so` is. Its file is asked, as the process may not have relocated it yet.

use crate::runtimes::Image;
use memchr::memmem;

/// The releases whose frames and debug information are known.
const SUPPORTED: [u32; 3] = [17, 21, 25];
/// In `OpenJDK 64-Bit Server VM (21.0.2+13) for linux-amd64 JRE (21.0.2+13), built on…`.
const PLATFORM: &str = ") for linux-";
const CHUNK: u64 = 256 << 10;
/// More than the part of that text that matters.
const OVERLAP: u64 = 512;
/// More than the constants and unwind tables of any build.
const SEARCHED: u64 = 64 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) name: String,
    /// The feature release, such as 21, if it can be read.
    pub(super) supported: Option<u32>,
}

impl Version {
    /// Searches the library's constants, which lie below its variables at the linker's address `data`.
    pub(super) fn of(image: &Image<'_>, data: u64) -> Self {
        let starts = (data.saturating_sub(SEARCHED) / CHUNK..=data / CHUNK).rev().map(|index| index * CHUNK);
        let mut chunks = starts.flat_map(|start| pieces(image, start, CHUNK));
        chunks
            .find_map(|chunk| Self::find(&chunk))
            .unwrap_or_else(|| Self { name: "HotSpot of an unknown version".into(), supported: None })
    }

    fn find(bytes: &[u8]) -> Option<Self> {
        memmem::find_iter(bytes, PLATFORM).find_map(|at| {
            let before = &bytes[memchr::memrchr(0, &bytes[..at])? + 1..at];
            let (variant, release) = str::from_utf8(before).ok()?.split_once(" VM (")?;
            let after = &bytes[at + PLATFORM.len()..];
            let platform = str::from_utf8(&after[..memchr::memchr2(b' ', b'-', after)?]).ok()?;
            let feature: u32 = release.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
            let is_known_build = platform == "amd64" && variant.ends_with("Server");
            let is_supported = is_known_build && cfg!(target_arch = "x86_64") && SUPPORTED.contains(&feature);
            let name = if is_known_build {
                format!("HotSpot {release}")
            } else {
                format!("HotSpot {release} ({variant} VM for {platform})")
            };
            Some(Self { name, supported: is_supported.then_some(feature) })
        })
    }
}

/// As much of a range of the file as can be read. A read cannot begin between two segments.
fn pieces(image: &Image<'_>, start: u64, length: u64) -> Vec<Vec<u8>> {
    match image.module.read_at_address(start, length + OVERLAP) {
        Some(bytes) => vec![bytes],
        None if length <= 4096 => Vec::new(),
        None => [start, start + length / 2].into_iter().flat_map(|half| pieces(image, half, length / 2)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn only_known_releases_of_the_server_vm_on_x86_64_are_supported() {
        let find = |text: &str| Version::find(format!("x\0{text} JRE (1), built on\0").as_bytes()).unwrap();
        let known = find("OpenJDK 64-Bit Server VM (21.0.2+13) for linux-amd64-musl");
        assert_eq!(known.name, "HotSpot 21.0.2+13");
        assert_eq!(known.supported, cfg!(target_arch = "x86_64").then_some(21));
        for other in [
            "OpenJDK 64-Bit Server VM (26-ea+3) for linux-amd64",
            "OpenJDK 64-Bit Server VM (21.0.2+13) for linux-aarch64",
            "OpenJDK 64-Bit Zero VM (17.0.1+1) for linux-amd64",
        ] {
            assert_eq!(find(other).supported, None, "{other}");
        }
    }
}
