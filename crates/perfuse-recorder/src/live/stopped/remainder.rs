//! Completing a transfer that a stop has cut short, on x86-64.
//!
//! The rest is a second call, whose result must be added to the first. A tracer that did the adding would corrupt the
//! program's data by being killed in between. So the thread does it, by a few instructions that are put in the unused
//! end of its vDSO, and a frame on its stack.

use super::repair::Disturbed;
use super::tracee::{Call, Tracee};
use rustix::fs::{FileType, OFlags};
use std::fs;

const READ: u64 = 0;
const WRITE: u64 = 1;
const PREAD: u64 = 17;
const WRITEV: u64 = 20;
const SENDFILE: u64 = 40;
const SENDTO: u64 = 44;
const RECVFROM: u64 = 45;
const SENDMSG: u64 = 46;
const IO_GETEVENTS: u64 = 208;
const GETRANDOM: u64 = 318;
const COPY_FILE_RANGE: u64 = 326;
const IO_URING_ENTER: u64 = 426;

const IORING_ENTER_GETEVENTS: u64 = 1;
const IO_EVENT_BYTES: u64 = 32;
/// The major number of `/dev/zero` and `/dev/urandom`.
const MEMORY_DEVICES: u32 = 1;
/// No call transfers more.
const MAX_TRANSFER: u64 = 0x7fff_f000;
const MAX_VECTORS: u64 = 1024;
/// More would not fit in the room that a goroutine's stack is sure to have.
const MAX_COPIED_VECTORS: usize = 16;
/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;

/// Makes a call, adds what was done before, and goes back with every register as the program's own call would leave it.
#[rustfmt::skip]
const STUB: [u8; 26] = [
    0x0f, 0x05,             // syscall
    0x59,                   // pop rcx: what was done
    0x9c,                   // pushf
    0x48, 0x85, 0xc0,       // test rax, rax
    0x79, 0x02,             // jns, over the next
    0x31, 0xc0,             // xor eax, eax
    0x48, 0x01, 0xc8,       // add rax, rcx
    0x9d,                   // popf
    0x5f, 0x5e, 0x5a,       // pop rdi, rsi, rdx
    0x41, 0x5a, 0x41, 0x58, // pop r10, r8
    0x59,                   // pop rcx: the program counter
    0x5c,                   // pop rsp
    0xff, 0xe1,             // jmp rcx
];
const FRAME_WORDS: usize = 8;
/// The end of the vDSO must have so many zeroes to be taken for unused, and the stub goes in their second half.
const SPARE_BYTES: u64 = 64;

fn stub_address(tracee: &Tracee) -> Option<u64> {
    let vdso = tracee.vdso.as_ref()?;
    Some(vdso.end - SPARE_BYTES / 2)
}

pub(super) fn is_in_stub(tracee: &Tracee) -> bool {
    let holds_pc = |&stub: &u64| (stub..stub + STUB.len() as u64).contains(&tracee.registers.pc());
    stub_address(tracee).filter(holds_pc).is_some_and(|stub| tracee.has_at(stub, &STUB))
}

/// Does the rest of the stub's work for a thread whose second call has been cut short too, and returns the program's own
/// call with all that has been done. The stub is left to run if the call has failed, or is not at hand.
pub(super) fn leave_stub(tracee: &mut Tracee) -> Option<Call> {
    let call = tracee.call().filter(|call| call.result >= 0 || call.was_interrupted())?;
    let frame = tracee.words(tracee.registers.sp(), FRAME_WORDS)?;
    let &[done, ref arguments @ .., pc, sp] = &frame[..] else { return None };
    let result = (done as i64).saturating_add(call.result.max(0));
    let mut registers = tracee.registers;
    registers.set_result(result);
    registers.set_arguments(arguments);
    registers.set_pc(pc);
    registers.set_sp(sp);
    registers.write(tracee.tid).ok()?;
    tracee.registers = registers;
    Some(Call { result, ..call })
}

/// Has the thread do what is left of a call, if it would not have returned yet.
pub(super) fn complete(tracee: &Tracee, call: Call) -> Result<(), Disturbed> {
    match rest_of(tracee, call) {
        Some(rest) if !tracee.has_signal_to_handle() => enter_stub(tracee, call, rest).ok_or(Disturbed),
        _ => Ok(()),
    }
}

/// The arguments of the second call.
#[derive(Debug)]
struct Rest {
    arguments: [u64; 6],
    buffers: Buffers,
}

/// What the second argument is to point to, where that must be made anew.
#[derive(Debug)]
enum Buffers {
    AsGiven,
    Vectors(Vec<Vector>),
    Message(Vec<Vector>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Vector {
    address: u64,
    length: u64,
}

/// Only for calls that go on until all is done. Had one ended early for a reason of its own, such as the end of a file,
/// the second does nothing.
fn rest_of(tracee: &Tracee, call: Call) -> Option<Rest> {
    let done = call.result as u64;
    let mut arguments = tracee.registers.arguments();
    let mut buffers = Buffers::AsGiven;
    let file = Descriptor { tracee, number: arguments[0] as u32 };
    let lacks = |flags: u64, flag: i32| flags & flag as u64 == 0;
    let left_of = |asked: u64| asked.min(MAX_TRANSFER).checked_sub(done).filter(|&left| left > 0 && done > 0);
    match call.number {
        READ | PREAD | WRITE | SENDTO | RECVFROM => {
            let flags = arguments[3];
            arguments[2] = left_of(arguments[2])?;
            arguments[1] = arguments[1].wrapping_add(done);
            let goes_on = match call.number {
                WRITE => file.is_blocking_stream(),
                SENDTO => lacks(flags, libc::MSG_DONTWAIT | libc::MSG_FASTOPEN) && file.is_blocking_stream(),
                RECVFROM => {
                    let waits_for_all =
                        !lacks(flags, libc::MSG_WAITALL) && lacks(flags, libc::MSG_DONTWAIT | libc::MSG_PEEK);
                    waits_for_all && file.is_stream_socket() && file.is_blocking_stream()
                }
                _ => file.is_memory_device(),
            };
            goes_on.then_some(())?;
        }
        WRITEV if done > 0 => {
            let vectors = vectors_after(tracee, arguments[1], arguments[2], done)?;
            file.is_blocking_stream().then_some(())?;
            arguments[2] = vectors.len() as u64;
            buffers = Buffers::Vectors(vectors);
        }
        SENDMSG if done > 0 && lacks(arguments[2], libc::MSG_DONTWAIT | libc::MSG_FASTOPEN) => {
            let message = tracee.words(arguments[1], 4)?;
            buffers = Buffers::Message(vectors_after(tracee, message[2], message[3], done)?);
            file.is_blocking_stream().then_some(())?;
        }
        GETRANDOM => {
            arguments[1] = left_of(arguments[1])?;
            arguments[0] = arguments[0].wrapping_add(done);
        }
        // Into a pipe, it sends what there is room for.
        SENDFILE if file.kind() != Some(FileType::Fifo) => arguments[3] = left_of(arguments[3])?,
        COPY_FILE_RANGE => arguments[4] = left_of(arguments[4])?,
        IO_GETEVENTS => {
            arguments[1] = left_of(arguments[1])?;
            arguments[2] = arguments[2].checked_sub(done)?;
            arguments[3] = arguments[3].wrapping_add(done * IO_EVENT_BYTES);
        }
        // It returns how many entries it has submitted, even if the wait for their completions was interrupted.
        IO_URING_ENTER if arguments[3] & IORING_ENTER_GETEVENTS != 0 && arguments[2] as u32 > 0 => {
            (done == u64::from(arguments[1] as u32)).then_some(())?;
            arguments[1] = 0;
        }
        _ => return None,
    }
    Some(Rest { arguments, buffers })
}

/// What is left of an array of `iovec` after its first bytes, if anything.
fn vectors_after(tracee: &Tracee, address: u64, count: u64, mut done: u64) -> Option<Vec<Vector>> {
    let words = tracee.words(address, 2 * count.min(MAX_VECTORS) as usize)?;
    let mut left = Vec::new();
    for &[address, length] in words.as_chunks().0 {
        let skipped = done.min(length);
        done -= skipped;
        if length > skipped {
            left.push(Vector { address: address.wrapping_add(skipped), length: length - skipped });
        }
    }
    (!left.is_empty()).then_some(left)
}

fn enter_stub(tracee: &Tracee, call: Call, rest: Rest) -> Option<()> {
    let Rest { mut arguments, buffers } = rest;
    let mut registers = tracee.registers;
    // `int 0x80` has other numbers for its calls.
    if !tracee.has_at(registers.pc().wrapping_sub(2), registers.abi.call_instruction) {
        return Some(());
    }
    let stub = install_stub(tracee)?;
    let mut sp = registers.sp().checked_sub(RED_ZONE)? & !7;
    let mut push = |words: &[u64]| {
        sp = sp.checked_sub(size_of_val(words) as u64)?;
        tracee.write(sp, &words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>()).map(|()| sp)
    };
    if let Buffers::Vectors(vectors) | Buffers::Message(vectors) = &buffers {
        (vectors.len() <= MAX_COPIED_VECTORS).then_some(())?;
        arguments[1] = push(&vectors.iter().flat_map(|vector| [vector.address, vector.length]).collect::<Vec<_>>())?;
    }
    if let Buffers::Message(vectors) = &buffers {
        // The address and the control data have gone with the first part.
        arguments[1] = push(&[0, 0, arguments[1], vectors.len() as u64, 0, 0, 0])?;
    }
    let [first, second, third, fourth, fifth, _] = registers.arguments();
    let frame: [u64; FRAME_WORDS] =
        [call.result as u64, first, second, third, fourth, fifth, registers.pc(), registers.sp()];
    registers.set_sp(push(&frame)?);
    registers.prepare_call(stub, call.number, &arguments);
    registers.write(tracee.tid).ok()
}

fn install_stub(tracee: &Tracee) -> Option<u64> {
    let stub = stub_address(tracee)?;
    if !tracee.has_at(stub, &STUB) {
        tracee.has_at(stub - SPARE_BYTES / 2, &[0; SPARE_BYTES as usize]).then_some(())?;
        tracee.write(stub, &STUB)?;
    }
    Some(stub)
}

/// One of the tracee's.
struct Descriptor<'a> {
    tracee: &'a Tracee<'a>,
    number: u32,
}

impl Descriptor<'_> {
    fn path(&self) -> std::path::PathBuf {
        self.tracee.path(&format!("fd/{}", self.number))
    }

    fn kind(&self) -> Option<FileType> {
        rustix::fs::stat(self.path()).ok().map(|stat| FileType::from_raw_mode(stat.st_mode as _))
    }

    fn is_memory_device(&self) -> bool {
        self.kind() == Some(FileType::CharacterDevice)
            && rustix::fs::stat(self.path()).is_ok_and(|stat| rustix::fs::major(stat.st_rdev as _) == MEMORY_DEVICES)
    }

    /// Writes to a regular file heed no signal but a fatal one.
    fn is_blocking_stream(&self) -> bool {
        let flags = || {
            let info = fs::read_to_string(self.tracee.path(&format!("fdinfo/{}", self.number))).ok()?;
            u32::from_str_radix(info.lines().find_map(|line| line.strip_prefix("flags:"))?.trim(), 8).ok()
        };
        matches!(self.kind(), Some(FileType::Fifo | FileType::Socket | FileType::CharacterDevice))
            && flags().is_some_and(|flags| flags & OFlags::NONBLOCK.bits() == 0)
    }

    fn is_stream_socket(&self) -> bool {
        let mut name = [0; 32];
        let length = rustix::fs::getxattr(self.path(), "system.sockprotoname", &mut name[..]).unwrap_or(0);
        matches!(&name[..length], b"TCP\0" | b"TCPv6\0" | b"UNIX-STREAM\0")
    }
}
