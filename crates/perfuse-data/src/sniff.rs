//! Tells a recording from other files, and says what those seem to be.

use perfuse_records::ByteOrder;

use crate::{Error, ErrorKind};

/// How many bytes to look at.
pub(crate) const ENOUGH: usize = 512;

const UNPACK: &str = "unpack it first";
const ORIGINAL: &str = "give the perf.data file that it was made from";

const SIGNS: &[(&[u8], &str, &str)] = &[
    (b"\x7fELF", "a program, library or core dump (ELF)", "to profile a program, record it first"),
    (b"\x1f\x8b", "compressed with gzip (a pprof or Firefox profile, or an archive)", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"DTiJ", "a jitdump file", "give the recording that goes with it"),
    (b"JiTD", "a jitdump file", "give the recording that goes with it"),
    (b"SIMPLEPERF", "the output of `simpleperf report-sample`", ORIGINAL),
    (b"\x17\x08\x44tracing", "a trace-cmd recording", "read it with `trace-cmd report`"),
    (b"\x89PNG", "a PNG image", ORIGINAL),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"),
    (b"#!", "a script", "to profile a program, record it first"),
    (b"<", "an HTML, SVG or XML document", ORIGINAL),
    (b"{", "JSON", ORIGINAL),
];

/// The byte order of the recording that starts with these bytes.
pub(crate) fn byte_order(start: &[u8]) -> Result<ByteOrder, Error> {
    match start.first_chunk() {
        Some(b"PERFILE2") => return Ok(ByteOrder::Little),
        Some(b"2ELIFREP") => return Ok(ByteOrder::Big),
        // The first version has the same magic in both orders, and then a small size.
        Some(b"PERFFILE") => return Ok(if start.get(8) == Some(&0) { ByteOrder::Big } else { ByteOrder::Little }),
        _ => {}
    }
    let (what, cure) = guess(start);
    Err(Error::new(
        ErrorKind::NotARecording,
        format!("this is not a perf.data recording: it seems to be {what}; {cure}"),
    ))
}

fn guess(start: &[u8]) -> (&'static str, &'static str) {
    let is_text = start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
    if let Some(&(_, what, cure)) = SIGNS.iter().find(|sign| start.starts_with(sign.0)) {
        (what, cure)
    } else if start.is_empty() {
        ("empty", "the recorder wrote nothing, so record again")
    } else if b"PERFILE2".starts_with(start) {
        ("the first few bytes of one", "copy or record it again")
    } else if start.iter().take(8).all(|&byte| byte == 0) {
        ("a file whose header was never written, as it starts with zeros", "record again")
    } else if start.get(257..262) == Some(b"ustar") {
        ("a tar archive", UNPACK)
    } else if is_text {
        ("text, such as folded stacks or the output of `perf script`", ORIGINAL)
    } else if start[0] == b'\n' {
        ("a protobuf, such as a Perfetto trace or a pprof profile", "open it in the viewer for that format")
    } else {
        ("binary data of an unknown kind", "a recording starts with PERFILE2")
    }
}
