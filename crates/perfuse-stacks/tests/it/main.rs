//! Integration tests of `perfuse-stacks`, on real binaries and made-up samples. Those that sample running programs are
//! with the command's tests.

mod aarch64;
mod cut;
mod damage;
mod debuginfod;
mod dwarf;
mod files;
mod frozen;
mod functions;
mod instructions;
mod kernel;
mod riscv;
mod trust;

use perfuse_records::{FileId, Layout, Mmap, RawRecord, Record, RegisterAbi, SampleBuilder};
use perfuse_stacks::{Search, Symbolizer, Tracker, Unwinder, Unwound};
use perfuse_sys::{Arch, PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER, PERF_SAMPLE_TID, perf_event_attr};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

const PID: u32 = 7;
/// Where [`Process`] maps its file, and a stack pointer for it.
const BASE: u64 = 0x55_0000_0000;
const STACK: u64 = 0x7f_0000_0000;

/// A process that has mapped one file, whole.
struct Process {
    arch: Arch,
    len: u64,
    tracker: Tracker,
    unwinder: Unwinder,
    symbolizer: Symbolizer,
}

impl Process {
    fn new(arch: Arch, file: &Path) -> Self {
        let (len, path) = (file.metadata().unwrap().len().max(1), file.as_os_str().as_encoded_bytes());
        let mut tracker = Tracker::new(Search::recorded());
        tracker.observe(&Record::Mmap(Mmap::new(PID, BASE, len, path)));
        Self { arch, len, tracker, unwinder: Unwinder::new(arch), symbolizer: Symbolizer::new() }
    }

    /// Of a library that clang assembles for any machine. It is linked with the lld that comes with Rust.
    fn assembled(arch: Arch, code: &str) -> Self {
        const MACROS: &str = "
            .macro function name
                .type \\name, %function
                \\name:
            .endm
            .macro end_of name
                .size \\name, . - \\name
            .endm";
        fs::write("code.s", [MACROS, code].join("\n")).unwrap();
        testkit::run(
            Command::new("clang-19").arg(format!("--target={}-linux-gnu", arch.machine())).args(["-c", "code.s"]),
        );
        let libraries = testkit::run(Command::new("rustc").args(["--print", "target-libdir"])).stdout;
        let lld = format!("{}/../bin/rust-lld", libraries.trim());
        let flags = "-flavor gnu -shared --eh-frame-hdr code.o -o code.so";
        testkit::run(Command::new(lld).args(flags.split(' ')));
        Self::new(arch, &std::env::current_dir().unwrap().join("code.so"))
    }

    fn name(&mut self, address: u64) -> Option<String> {
        let location = self.tracker.space(PID).locate(address);
        self.symbolizer.resolve(&self.tracker, location).map(|symbol| symbol.name().to_string())
    }

    /// The first address that has this name.
    #[track_caller]
    fn address(&mut self, name: &str) -> u64 {
        (BASE..BASE + self.len).find(|&address| self.name(address).as_deref() == Some(name)).expect(name)
    }

    /// The names of the frames, innermost first. Registers that are not given are 0.
    fn unwind(&mut self, registers: &[(&str, u64)], stack: &[u64]) -> (Vec<String>, Unwound) {
        let mut attr = perf_event_attr::default();
        attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = Unwinder::register_mask(self.arch).unwrap();
        attr.sample_stack_user = 8 * stack.len() as u32;
        let given = |number| registers.iter().find(|(name, _)| self.arch.register_number(name).expect(name) == number);
        let numbers = (0..64).filter(|number| attr.sample_regs_user >> number & 1 != 0);
        let values: Vec<_> = numbers.map(|number| given(number).map_or(0, |register| register.1)).collect();
        let stack: Vec<_> = stack.iter().flat_map(|word| word.to_le_bytes()).collect();

        let (layout, mut bytes, mut chain) = (Layout::new(&attr), Vec::new(), Vec::new());
        let sample =
            SampleBuilder::new().thread(PID, PID).user_registers(RegisterAbi::Bits64, &values).user_stack(&stack);
        sample.encode(&layout, &mut bytes).unwrap();
        let sample = RawRecord::new(&bytes, &layout).unwrap().as_sample().unwrap().unwrap();
        let unwound = self.unwinder.unwind(&self.tracker, &sample, &mut chain);
        (self.names(&chain), unwound)
    }

    fn names(&mut self, chain: &[u64]) -> Vec<String> {
        let names = chain
            .iter()
            .enumerate()
            .map(|(depth, address)| self.name(address - u64::from(depth > 0)).unwrap_or_default());
        names.collect()
    }
}

/// The record of a process that maps a whole file at [`BASE`], with the file's inode.
fn mapping(pid: u32, path: &Path) -> Mmap<'_> {
    let file = path.metadata().unwrap();
    let mut mmap = Mmap::new(pid, BASE, file.len(), path.as_os_str().as_encoded_bytes());
    mmap.file = FileId::Inode { major: 0, minor: 1, inode: file.ino(), generation: 0 };
    mmap
}

/// Overwrites a file in place, once the coarse clock of files has passed the present.
fn write_later(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    let start = SystemTime::now();
    testkit::wait_until("the clock of files ticks", || {
        fs::write(&path, &bytes).unwrap();
        fs::metadata(&path).unwrap().modified().unwrap() > start
    });
}

fn codes(symbolizer: &Symbolizer, tracker: &Tracker) -> Vec<&'static str> {
    symbolizer.doubts(tracker).iter().map(|doubt| doubt.kind.code()).collect()
}

fn main() -> std::process::ExitCode {
    testkit::main()
}
