//! Finding the frame pointer of a blocked thread, of which the kernel tells only the stack pointer and the instruction.

use super::calls::Calls;
use super::walk::Walk;
use crate::cfi::cpu::Registers;

/// How many places that look like a frame record are tried.
const TRIES: usize = 8;

/// Goes on from a frame that needs a frame pointer which no callee has saved. The first place above the frame's fixed
/// part that holds a possible return address, and from which the walk reaches the root, is taken for its record.
///
/// On success, returns whether that is just where the function's prologue puts it, and so no guess.
pub(super) fn recover(walk: &mut Walk<'_, '_>, calls: &mut Calls, stuck: &Registers) -> Option<bool> {
    let (frame, known) = (*walk.frames.last()?, walk.frames.len());
    let size = fixed_size(walk, stuck.instruction());
    let lowest = frame.sp?.checked_add(size.unwrap_or(0))?;
    let (mut record, mut tries) = (lowest, 0);
    while let (Ok(address), true) = (walk.dump.word(record.checked_add(8)?), tries < TRIES) {
        let address = address & walk.address_mask();
        if walk.space.mapping(address).is_some() && calls.is_possible(walk, address, frame.pc) {
            let mut registers = *stuck;
            registers.set(walk.cpu.fp, Some(record));
            let is_complete = walk.onward(&mut registers).is_ok();
            let mut pairs = walk.frames[known - 1..].windows(2);
            if is_complete && pairs.all(|pair| calls.is_possible(walk, pair[1].pc, pair[0].pc)) {
                return Some(size.is_some() && record == lowest);
            }
            walk.frames.truncate(known);
            tries += 1;
        }
        record += 8;
    }
    None
}

/// How far below its frame pointer the prologue of an x86-64 function puts the stack pointer.
fn fixed_size(walk: &Walk<'_, '_>, instruction: u64) -> Option<u64> {
    let location = walk.space.locate(instruction);
    let module = walk.tracker.module(location.module());
    let start = module.tables().entry(module, module.file_address(location.offset())?)?.start;
    prologue_size(&module.binary().filter(|_| walk.cpu.is_x86())?.read_at_address(start, 96)?)
}

fn prologue_size(code: &[u8]) -> Option<u64> {
    let code = code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(code);
    // push %rbp; mov %rsp, %rbp
    let (mut code, mut size) = (code.strip_prefix(&[0x55, 0x48, 0x89, 0xe5])?, 0);
    loop {
        let (len, lowered) = match *code {
            [0x50..=0x57, ..] => (1, 8),
            [0x41, 0x50..=0x57, ..] => (2, 8),
            [0x48, 0x83, 0xec, bytes @ 0..=0x7f, ..] => (4, bytes.into()),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => (7, u32::from_le_bytes([a, b, c, d])),
            // Compilers mix in moves between registers.
            [0x89 | 0x31, 0xc0..=0xff, ..] => (2, 0),
            [0x40..=0x4f, 0x89 | 0x31, 0xc0..=0xff, ..] => (3, 0),
            _ => return Some(size),
        };
        (code, size) = (&code[len..], size + u64::from(lowered));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prologue_gives_the_size_of_its_frame() {
        // push %rbp; mov %rsp,%rbp; push %r14; mov %rdi,%r14; push %rbx; sub $0x120,%rsp; call
        let code = [0x55, 0x48, 0x89, 0xe5, 0x41, 0x56, 0x49, 0x89, 0xfe, 0x53, 0x48, 0x81, 0xec, 0x20, 1, 0, 0, 0xe8];
        assert_eq!(super::prologue_size(&code), Some(0x130));
        assert_eq!(super::prologue_size(&code[4..]), None);
    }
}
