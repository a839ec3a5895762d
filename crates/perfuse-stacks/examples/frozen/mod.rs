//! An x86-64 process at one instant, as the records that the kernel would give of it. `make.sh` has frozen it.

use perfuse_records::{Layout, Mmap, OwnedRecord, RawRecord, Record, RegisterAbi, SampleBuilder};
use perfuse_stacks::Unwinder;
use perfuse_sys::{Arch, PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER, PERF_SAMPLE_TID, perf_event_attr};

pub(crate) const PID: u32 = 7;
pub(crate) const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/frozen/program");

/// The instruction, stack and frame pointers, and then the stack.
const STATE: &[u8] = include_bytes!("state");
const REGISTERS: [&str; 3] = ["ip", "sp", "bp"];

/// The mapping of the program's code, from the file at this path.
pub(crate) fn mapping(path: &str) -> Record<'_> {
    let fields = include_str!("mapping").trim().split(['-', ' ']);
    let numbers: Vec<_> = fields.map(|field| u64::from_str_radix(field, 16).expect("a number")).collect();
    let [start, end, offset] = numbers[..] else { panic!("a range and an offset") };
    let mut mmap = Mmap::new(PID, start, end - start, path.as_bytes());
    mmap.offset = offset;
    Record::Mmap(mmap)
}

/// A sample with the registers, and at most this many bytes of the stack.
pub(crate) fn sample(dump_size: usize) -> OwnedRecord {
    let (registers, stack) = STATE.split_at(8 * REGISTERS.len());
    let stack = &stack[..stack.len().min(dump_size)];
    let mut attr = perf_event_attr::default();
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = Unwinder::register_mask(Arch::X86_64).expect("an unwinder for x86-64");
    attr.sample_stack_user = stack.len() as u32;

    let value = |number| {
        let index = REGISTERS.iter().position(|name| Arch::X86_64.register_number(name) == Some(number));
        index.map_or(0, |index| u64::from_le_bytes(registers.as_chunks().0[index]))
    };
    let values: Vec<_> = (0..64).filter(|number| attr.sample_regs_user >> number & 1 != 0).map(value).collect();
    let sample = SampleBuilder::new().thread(PID, PID).user_registers(RegisterAbi::Bits64, &values).user_stack(stack);
    let layout = Layout::new(&attr);
    let mut bytes = Vec::new();
    sample.encode(&layout, &mut bytes).expect("a sample that fits in a record");
    RawRecord::new(&bytes, &layout).expect("a whole record").to_owned()
}
