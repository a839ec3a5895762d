//! What procfs says of processes that run already, and of the kernel.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

pub(crate) fn processes() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub(crate) fn parent(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields may hold anything.
    str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split(' ').nth(2)?.parse().ok()
}

pub(crate) fn comm(pid: u32, tid: u32) -> Option<Vec<u8>> {
    let mut name = fs::read(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
    name.pop();
    Some(name)
}

/// An executable mapping.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Map<'a> {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
    pub(crate) device: (u32, u32),
    pub(crate) inode: u64,
    pub(crate) protection: u32,
    pub(crate) shared: bool,
    pub(crate) path: &'a [u8],
}

/// Parses a line of `maps`, if it describes code.
pub(crate) fn parse_map(line: &[u8]) -> Option<Map<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    let &[read, write, b'x', sharing] = text()?.as_bytes() else { return None };
    let offset = hex(text()?)?;
    let (major, minor) = text()?.split_once(':')?;
    let inode = text()?.parse().ok()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    Some(Map {
        start: hex(start)?,
        end: hex(end)?,
        offset,
        device: (hex(major)? as u32, hex(minor)? as u32),
        inode,
        protection: u32::from(read == b'r') | u32::from(write == b'w') << 1 | 4,
        shared: sharing == b's',
        // The kernel's own records have this name for any mapping without a file.
        path: if path.is_empty() || path.starts_with(b"[anon:") { b"//anon" } else { path },
    })
}

/// The start of the kernel's code and the symbol that marks it, unless addresses are hidden from this user. It reads
/// only the first lines of `kallsyms`, as the whole takes the kernel tens of milliseconds to print.
pub(crate) fn kernel_text() -> Option<(u64, &'static str)> {
    let mut found = None;
    for line in BufReader::new(File::open("/proc/kallsyms").ok()?).lines().take(5000) {
        let line = line.ok()?;
        let address = u64::from_str_radix(line.split(' ').next()?, 16).ok()?;
        if address == 0 {
            continue;
        } else if line.ends_with(" _text") {
            return Some((address, "_text"));
        } else if line.ends_with(" _stext") {
            found = Some((address, "_stext"));
        } else if found.is_some_and(|(start, _)| address > start) {
            break;
        }
    }
    found
}

/// The address, size and name of each loaded module, by address.
pub(crate) fn kernel_modules() -> Vec<(u64, u64, String)> {
    let parse = |line: &str| {
        let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok().filter(|&address| address != 0)?;
        Some((address, size.parse().ok()?, format!("[{name}]")))
    };
    let mut modules: Vec<_> =
        fs::read_to_string("/proc/modules").unwrap_or_default().lines().filter_map(parse).collect();
    modules.sort();
    modules
}

/// Copies the top of a blocked thread's stack, and returns a time at which it was blocked, its stack pointer and its
/// program counter. It needs the right to trace the thread, but does not stop it.
pub(crate) fn blocked_stack(pid: u32, tid: u32, stack: &mut Vec<u8>, now: impl Fn() -> u64) -> Option<(u64, u64, u64)> {
    let place = || fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok();
    let before = place()?;
    let mut words = before.trim_end().rsplit(' ').map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, sp) = (words.next()??, words.next()??);
    stack.resize(crate::sizes::LARGE_DUMP as usize, 0);
    let length = File::open(format!("/proc/{pid}/task/{tid}/mem")).ok()?.read_at(stack, sp).ok()?;
    stack.truncate(length);
    let time = now();
    (place()? == before).then_some((time, sp, pc))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_taken_from_maps() {
        let map = parse_map(b"7f00-8f00 r-xp 00002000 fe:1a 42        /a dir/\xff (deleted)").unwrap();
        assert_eq!((map.start, map.end, map.offset, map.device, map.inode), (0x7f00, 0x8f00, 0x2000, (254, 26), 42));
        assert_eq!((map.protection, map.shared, map.path), (5, false, &b"/a dir/\xff (deleted)"[..]));
        assert_eq!(parse_map(b"1000-2000 rwxp 00000000 00:00 0 ").unwrap().path, b"//anon");
        assert_eq!(parse_map(b"1000-2000 rw-p 00000000 00:00 0      [heap]"), None);
        assert_eq!(parse_map(b""), None);
    }
}
