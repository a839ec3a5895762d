//! The rule for each location: from tables where there are some, from what the code is where there are none.

use super::inferred::Inferred;
use super::roots::{is_entry_code, is_start_up};
use crate::cfi::cpu::Cpu;
use crate::cfi::rule::{Rule, Simple};
use crate::code::Code;
use crate::code::roots::{AfterClone, after_clone};
use crate::elf::{Elf, GoTable};
use crate::outcome::Stop;
use crate::{Location, Module, ModuleId, ModuleKind, Tracker};
use gimli::UnwindContext;
use perfuse_sys::Arch;
use rustc_hash::{FxHashMap, FxHashSet};

/// The cache starts afresh when it has this many rules, which take about 5 MB.
const MAX_RULES: usize = 110_000;
/// No more of a function is searched for a change of the stack pointer.
const LONGEST_PROLOGUE: u64 = 4096;

#[derive(Default)]
pub(super) struct Rules {
    /// By offset, and by module with whether the frame was interrupted.
    known: FxHashMap<(u64, u32), Rule>,
    /// Of the locations at which chains of frame pointers have ended.
    is_start_up: FxHashMap<Location, bool>,
    finder: Finder,
    pub(super) inferred: Inferred,
}

#[derive(Default)]
struct Finder {
    context: Box<UnwindContext<usize>>,
    /// Whether each function with a [bare](Rule::Bare) table has a frame all the same, by its linked address.
    has_frame: FxHashMap<(ModuleId, u64), bool>,
}

impl Rules {
    pub(super) fn release(&mut self, modules: &FxHashSet<ModuleId>) {
        self.known.retain(|&(_, module), _| !modules.contains(&ModuleId(module >> 1)));
        self.finder.has_frame.retain(|(module, _), _| !modules.contains(module));
        self.is_start_up.retain(|location, _| !modules.contains(&location.module));
        self.inferred.release(modules);
    }

    /// Whether a location is in the code with which the C library starts the program or a thread.
    pub(super) fn is_start_up(&mut self, tracker: &Tracker, location: Location) -> bool {
        let module = tracker.module(location.module);
        module.kind() == ModuleKind::File
            && *self.is_start_up.entry(location).or_insert_with(|| is_start_up(module, location.offset))
    }

    #[inline]
    pub(super) fn get(&mut self, tracker: &Tracker, location: Location, is_interrupted: bool) -> &Rule {
        let module = tracker.module(location.module);
        if !matches!(module.kind(), ModuleKind::File | ModuleKind::Vdso) {
            return &Rule::FramePointer(Stop::NoRule);
        }
        if self.known.len() >= MAX_RULES {
            self.known.clear();
            self.is_start_up.clear();
            self.finder.has_frame.clear();
        }
        let key = (location.offset, location.module.0 << 1 | u32::from(is_interrupted));
        self.known.entry(key).or_insert_with(|| self.finder.find(module, location.offset, is_interrupted))
    }
}

impl Finder {
    #[inline(never)]
    fn find(&mut self, module: &Module, offset: u64, is_interrupted: bool) -> Rule {
        let (Some(elf), Some(address)) = (module.binary(), module.file_address(offset)) else {
            return Rule::FramePointer(Stop::NoFile);
        };
        let cpu = Cpu::of_binary(elf);
        if let Some(rule) = module.go_table().and_then(|table| go_rule(cpu, table, address)) {
            return rule;
        }
        let from_tables = module.tables().rule(module, address, cpu, &mut self.context);
        // All but a simple rule is borne out by the code, which is read anew.
        let is_simple = matches!(from_tables, Some(Some(Rule::Simple(_))));
        if !is_simple && module.search.is_live() && !elf.source.is_intact() {
            return Rule::FramePointer(Stop::NoFile);
        }
        let may_be_trampoline =
            !matches!(from_tables, Some(Some(Rule::Simple(_) | Rule::Bare))) || module.kind() == ModuleKind::Vdso;
        if may_be_trampoline
            && cpu.is_some_and(|cpu| cpu.arch != Arch::X86)
            && is_signal_return(elf, address.wrapping_add(u64::from(!is_interrupted)))
        {
            return Rule::Sigreturn;
        }
        match (from_tables, cpu) {
            (Some(Some(Rule::Bare)), Some(cpu)) if !self.has_undescribed_frame(cpu, module, elf, address) => {
                Rule::Simple(Simple::frameless(cpu, 0))
            }
            (Some(Some(Rule::Bare) | None), _) => Rule::Instructions,
            (Some(Some(rule)), _) => rule,
            (None, _) => without_table(module, elf, address, is_interrupted).unwrap_or(Rule::Instructions),
        }
    }

    /// Hand-written code often has a table that marks its start and its end, and says nothing of what it pushes. glibc
    /// and the kernel test theirs, so a program that runs no other code does not start the disassembler.
    fn has_undescribed_frame(&mut self, cpu: &Cpu, module: &Module, elf: &Elf, address: u64) -> bool {
        let is_tested = module.kind() == ModuleKind::Vdso || module.is_glibc() || elf.plt_at(address).is_some();
        let Some(function) = (!is_tested).then(|| module.tables().entry(module, address)).flatten() else {
            return false;
        };
        *self.has_frame.entry((module.id(), function.start)).or_insert_with(|| {
            let prologue = function.start..function.end.min(function.start.saturating_add(LONGEST_PROLOGUE));
            Code::of(elf).is_some_and(|mut code| code.sweep(prologue).any(|instruction| instruction.writes(cpu.sp)))
        })
    }
}

/// The rule for code that is known by what it is: a root, or a PLT stub.
fn without_table(module: &Module, elf: &Elf, address: u64, is_interrupted: bool) -> Option<Rule> {
    if is_entry_code(module, elf, address) {
        return Some(Rule::Outermost);
    }
    if elf.plt_at(address).is_some() {
        return in_stub(Cpu::of_binary(elf)?, elf, address).map(Rule::Simple);
    }
    match Code::of(elf).and_then(|mut code| after_clone(&mut code, address)) {
        Some(AfterClone::NewThread) => Some(Rule::Outermost),
        Some(AfterClone::BothThreads) if elf.machine == object::elf::EM_X86_64 => Some(Rule::AfterClone),
        _ if is_interrupted => None,
        // On some architectures musl leaves the frame pointer as it is.
        _ => module.function(address).filter(|function| function.name == b"__clone").map(|_| Rule::Outermost),
    }
}

/// Only an x86 stub on its way to the dynamic linker pushes anything: its index, and then in the first stub the library.
fn in_stub(cpu: &Cpu, elf: &Elf, address: u64) -> Option<Simple> {
    const STUB: u64 = 16;
    let plt = elf.plt_at(address)?;
    if !cpu.is_x86() || plt.name != b".plt" {
        return Some(Simple::frameless(cpu, 0));
    }
    let start = address - (address - plt.address) % STUB;
    let mut code = Code::of(elf)?;
    let pushes = code.sweep(start..address).filter(|instruction| instruction.writes(cpu.sp)).count() as i32;
    // A static program has no such first stub.
    let has_index = start == plt.address && elf.section(".dynamic").is_some();
    Some(Simple::frameless(cpu, (pushes + i32::from(has_index)) * i32::from(cpu.word)))
}

fn go_rule(cpu: Option<&Cpu>, table: &GoTable, address: u64) -> Option<Rule> {
    let function = table.at(address)?;
    if function.is_outermost() {
        return Some(Rule::Outermost);
    }
    let (cpu, size) = (cpu?, function.frame_size()?);
    let has_frame_pointers = matches!(cpu.arch, Arch::X86_64 | Arch::Aarch64);
    if function.grows_stack() {
        return Some(Rule::GrowsStack);
    }
    if function.switches_stack() && !has_frame_pointers {
        return Some(Rule::OtherStack);
    }
    if function.switches_stack() {
        return Some(Rule::FramePointer(Stop::NoRule));
    }
    // The link register goes where the stack pointer points. The frame pointer is saved on x86-64 under the return address,
    // and on AArch64 under the stack pointer.
    let rule = Simple::frameless(cpu, size);
    Some(Rule::Simple(match cpu.arch {
        _ if size <= 0 => rule,
        Arch::X86_64 => Simple { fp: -16, has_record: true, ..rule },
        Arch::Aarch64 => Simple { ra: -size, fp: -size.saturating_add(8), has_record: true, ..rule },
        Arch::X86 => rule,
        _ => Simple { ra: -size, ..rule },
    }))
}

/// Whether an address is in the code that a signal handler returns to, or just after it.
pub(super) fn is_signal_return(elf: &Elf, address: u64) -> bool {
    Cpu::of_binary(elf).is_some_and(|cpu| {
        let len = cpu.signal_return.len() as u64;
        let around = elf.read_at_address(address.wrapping_sub(len), 2 * len);
        around.is_some_and(|around| memchr::memmem::find(&around, cpu.signal_return).is_some())
    })
}
