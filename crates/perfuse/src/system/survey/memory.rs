//! The memory of processes: how much, what code is in it, and the stacks of threads that wait.

use crate::system::tasks::{status_field, threads};
use crate::system::{field, read_text};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

/// Reads `123 kB`.
fn bytes(text: String) -> Option<u64> {
    text.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The machine's memory, in bytes.
pub fn total_memory() -> Option<u64> {
    field("/proc/meminfo", "MemTotal").and_then(bytes)
}

/// The most bytes that a process has had resident.
pub fn peak_memory(pid: u32) -> Option<u64> {
    status_field(pid, "VmHWM").and_then(bytes)
}

/// This process's anonymous memory, resident or swapped, in bytes.
pub fn private_memory() -> Option<u64> {
    let size = |name| field("/proc/self/status", name).and_then(bytes);
    Some(size("RssAnon")? + size("VmSwap").unwrap_or(0))
}

/// The bytes of the rings that this process has mapped.
pub fn ring_memory_in_use() -> u64 {
    let length = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        u64::from_str_radix(end, 16).ok()?.checked_sub(u64::from_str_radix(start, 16).ok()?)
    };
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter(|line| line.ends_with("[perf_event]")).filter_map(length).sum()
}

/// An executable mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeMapping {
    /// Its first address.
    pub start: u64,
    /// The first address past it.
    pub end: u64,
    /// Where in the file it starts.
    pub offset: u64,
    /// The major number of the file's device.
    pub major: u32,
    /// The minor number of the file's device.
    pub minor: u32,
    /// The file's inode.
    pub inode: u64,
    /// The `PROT_` bits.
    pub protection: u32,
    /// `MAP_SHARED` or `MAP_PRIVATE`.
    pub flags: u32,
    /// As the kernel's records have it: `//anon` if there is no file.
    pub path: Vec<u8>,
}

impl CodeMapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        let &[read, write, b'x', sharing] = text()?.as_bytes() else { return None };
        let offset = hex(text()?)?;
        let (major, minor) = text()?.split_once(':')?;
        let inode = text()?.parse().ok()?;
        let path = fields.next().unwrap_or_default().trim_ascii_start();
        let is_anonymous = path.is_empty() || path.starts_with(b"[anon:");
        let bit = |letter, bit| if letter == b'-' { 0 } else { bit };
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            offset,
            major: hex(major)? as u32,
            minor: hex(minor)? as u32,
            inode,
            protection: (bit(read, libc::PROT_READ) | bit(write, libc::PROT_WRITE) | libc::PROT_EXEC) as u32,
            flags: if sharing == b's' { libc::MAP_SHARED } else { libc::MAP_PRIVATE } as u32,
            path: if is_anonymous { b"//anon".into() } else { path.into() },
        })
    }
}

/// The code that a process has mapped.
pub fn code_mappings(pid: u32) -> io::Result<Vec<CodeMapping>> {
    let mut maps = fs::read(format!("/proc/{pid}/maps"))?;
    // A main thread that has ended before the others has no mappings.
    if maps.is_empty()
        && let Some(tid) = threads(pid).unwrap_or_default().into_iter().rfind(|&tid| tid != pid)
    {
        maps = fs::read(format!("/proc/{pid}/task/{tid}/maps"))?;
    }
    Ok(maps.split(|&byte| byte == b'\n').filter_map(CodeMapping::parse).collect())
}

/// A thread that was blocked in the kernel. Looking at it needs the right to trace it, but does not stop it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedThread {
    tid: u32,
    /// The system call and its arguments.
    call: String,
    /// The user-mode stack pointer.
    pub sp: u64,
    /// The user-mode program counter.
    pub pc: u64,
}

impl BlockedThread {
    /// Where a thread waits, if it does.
    pub fn find(tid: u32) -> Option<Self> {
        let call = read_text(format!("/proc/{tid}/task/{tid}/syscall"))?;
        let mut words = call.rsplit(' ').map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let pc = words.next()??;
        let sp = words.next()??;
        Some(Self { tid, call, sp, pc })
    }

    /// Copies the top of its stack, and returns the bytes copied. They hold only if it [still waits](Self::still_waits).
    pub fn read_stack(&self, stack: &mut [u8]) -> io::Result<usize> {
        File::open(format!("/proc/{0}/task/{0}/mem", self.tid))?.read_at(stack, self.sp)
    }

    /// False for a thread that waits for a page.
    pub fn is_in_system_call(&self) -> bool {
        !self.call.starts_with('-')
    }

    /// The function of the kernel that it waits in.
    pub fn channel(&self) -> Option<String> {
        read_text(format!("/proc/{0}/task/{0}/wchan", self.tid)).filter(|name| name != "0")
    }

    /// Whether the first argument of its system call, taken for a descriptor, is a socket.
    pub fn has_socket_argument(&self) -> bool {
        let argument = self.call.split(' ').nth(1).and_then(|word| word.strip_prefix("0x"));
        let descriptor = argument.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let target = descriptor.and_then(|number| std::fs::read_link(format!("/proc/{}/fd/{number}", self.tid)).ok());
        target.is_some_and(|target| target.as_os_str().as_encoded_bytes().starts_with(b"socket:"))
    }

    /// Whether it is in the same call, at the same place.
    pub fn still_waits(&self) -> bool {
        Self::find(self.tid).as_ref() == Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_taken_from_maps() {
        let map = CodeMapping::parse(b"7f00-8f00 r-xp 00002000 fe:1a 42        /a dir/\xff (deleted)").unwrap();
        assert_eq!((map.start, map.end, map.offset), (0x7f00, 0x8f00, 0x2000));
        assert_eq!((map.major, map.minor, map.inode, map.protection), (254, 26, 42, 5));
        assert_eq!((map.flags, &map.path[..]), (libc::MAP_PRIVATE as u32, &b"/a dir/\xff (deleted)"[..]));
        assert_eq!(CodeMapping::parse(b"1000-2000 rwxp 00000000 00:00 0 ").unwrap().path, b"//anon");
        assert_eq!(CodeMapping::parse(b"1000-2000 rw-p 00000000 00:00 0      [heap]"), None);
        assert_eq!(CodeMapping::parse(b""), None);
    }
}
