//! A program that starts while it is traced does not get the rights of its set-ID bits or file capabilities. A stop can
//! be asked for just as a thread calls `execve`, so such a program is started again, before its first instruction.

use super::repair::Disturbed;
use super::tracee::{Tracee, words_of};
use rustix::fs::Mode;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const AT_EXECFN: u64 = 31;
const OWN_FILE: &[u8; 15] = b"/proc/self/exe\0";

/// For a tracee that has yet to run its program's first instruction.
pub(super) fn restore(tracee: &Tracee) -> Result<(), Disturbed> {
    let program = tracee.path("exe");
    let found = fs::metadata(&program).map_err(|_| Disturbed)?;
    let has_capabilities = rustix::fs::getxattr(&program, "security.capability", &mut [0u8; 64][..]).is_ok();
    if !Mode::from_raw_mode(found.mode()).intersects(Mode::SUID | Mode::SGID) && !has_capabilities {
        return Ok(());
    }
    execute_again(tracee, &found).ok_or(Disturbed)
}

fn execute_again(tracee: &Tracee, program: &fs::Metadata) -> Option<()> {
    let mut registers = tracee.registers;
    let sp = registers.sp();
    let name = name_given(tracee, program).or_else(|| tracee.write(sp - 16, OWN_FILE).map(|()| sp - 16))?;
    // The stack has the number of arguments, the arguments, a null pointer and the environment.
    let count = tracee.words(sp, 1)?[0];
    let environment = sp.checked_add(count.checked_add(2)?.checked_mul(8)?)?;
    registers.prepare_call(call_instruction(tracee)?, registers.abi.execve, &[name, sp + 8, environment]);
    registers.write(tracee.tid).ok()
}

/// The address of the name that `execve` was given, unless that is a script's or a closed descriptor's.
fn name_given(tracee: &Tracee, program: &fs::Metadata) -> Option<u64> {
    let vector = words_of(&fs::read(tracee.path("auxv")).ok()?);
    let &[_, address] = vector.as_chunks().0.iter().find(|[kind, _]| *kind == AT_EXECFN)?;
    let mut bytes = vec![0; libc::PATH_MAX as usize];
    tracee.read_some(address, &mut bytes);
    let name = Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next()?));
    let path =
        name.strip_prefix("/").map_or_else(|_| tracee.path("cwd").join(name), |name| tracee.path("root").join(name));
    let named = fs::metadata(path).ok()?;
    (named.dev() == program.dev() && named.ino() == program.ino()).then_some(address)
}

fn call_instruction(tracee: &Tracee) -> Option<u64> {
    let vdso = tracee.vdso.clone()?;
    let instruction = tracee.registers.abi.call_instruction;
    let code = tracee.bytes(vdso.start, (vdso.end - vdso.start) as usize)?;
    let offset = code.windows(instruction.len()).position(|bytes| bytes == instruction)?;
    Some(vdso.start + offset as u64)
}
