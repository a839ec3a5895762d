//! The code with which a program starts.

use crate::Module;
use crate::code::Code;
use crate::code::instruction::Flow;
use crate::elf::Elf;

/// The code at a program's entry point makes its call within this many bytes.
const ENTRY_CODE: u64 = 128;
/// The functions of glibc and musl that call `main` or a thread's function, and that nothing else calls.
const START_UP: [&[u8]; 4] =
    [b"__libc_start_main", b"__libc_start_call_main", b"libc_start_main_stage2", b"start_thread"];
/// `__libc_start_call_main` lies this near before the function that calls it.
const START_UP_CODE: u64 = 512;

/// Whether an address shortly after the entry point is still the entry code. A library's entry point may be just the
/// start of its code, and other functions may follow closely.
pub(super) fn is_entry_code(module: &Module, elf: &Elf, address: u64) -> bool {
    let is_program =
        || elf.section(".interp").is_some() || elf.section(".dynamic").is_none() || module.name().starts_with("ld-");
    address.wrapping_sub(elf.entry) < ENTRY_CODE
        && elf.entry != 0
        && is_program()
        && module.function_start(address).is_none_or(|start| start == elf.entry)
        && (elf.entry..address).step_by(8).all(|at| module.tables().entry(module, at).is_none())
        && (module.is_glibc() || !follows_entry_code(elf, address))
}

/// Without symbols or tables, only a return or a trap shows that another function has begun.
fn follows_entry_code(elf: &Elf, address: u64) -> bool {
    let ends = |flow| matches!(flow, Flow::Return | Flow::Trap);
    Code::of(elf).is_some_and(|mut code| code.sweep(elf.entry..address).any(|instruction| ends(instruction.flow)))
}

/// Whether an offset is in the C library's start-up code, beyond which a stack has nothing of the program's. A chain of
/// frame pointers ends there, since that code keeps none.
pub(super) fn is_start_up(module: &Module, offset: u64) -> bool {
    let Some(address) = module.file_address(offset) else { return false };
    match module.function(address) {
        // A program may have a `start_thread` of its own.
        Some(function) if function.name == b"start_thread" && !module.is_glibc() => false,
        Some(function) => START_UP.contains(&&function.name[..]),
        None => module.is_glibc() && is_called_by_start_main(module, address).unwrap_or(false),
    }
}

/// In a stripped glibc, the function that calls `main` is known by the exported one that follows it and calls it.
fn is_called_by_start_main(module: &Module, address: u64) -> Option<bool> {
    let own = module.tables().entry(module, address)?;
    let following = (own.end..own.end.saturating_add(START_UP_CODE)).find_map(|at| module.function_start(at))?;
    let caller = module.function(following).filter(|function| function.name == START_UP[0])?;
    let mut code = Code::of(module.binary()?)?;
    let mut instructions = code.sweep(caller.start..caller.start.saturating_add(caller.size));
    Some(instructions.any(|instruction| instruction.flow == Flow::Call(own.start)))
}
