//! The rule for each location: from tables where there are some, from what the code is where there are none.

use crate::cfi::cpu::Cpu;
use crate::cfi::rule::{Rule, Simple};
use crate::elf::{Elf, GoTable};
use crate::outcome::Stop;
use crate::{Location, Module, ModuleId, ModuleKind, Tracker};
use gimli::UnwindContext;
use rustc_hash::{FxHashMap, FxHashSet};

/// The cache starts afresh when it has this many rules, which take about 14 MB.
const MAX_RULES: usize = 220_000;
/// The code at a program's entry point makes its call within this many bytes.
const ENTRY_CODE: u64 = 128;

pub(super) struct Rules {
    cpu: Option<&'static Cpu>,
    /// By offset, and by module with whether the frame was interrupted.
    known: FxHashMap<(u64, u32), Rule>,
    context: Box<UnwindContext<usize>>,
}

impl Rules {
    pub(super) fn new(cpu: Option<&'static Cpu>) -> Self {
        Self { cpu, known: FxHashMap::default(), context: Box::default() }
    }

    pub(super) fn release(&mut self, modules: &FxHashSet<ModuleId>) {
        self.known.retain(|&(_, module), _| !modules.contains(&ModuleId(module >> 1)));
    }

    #[inline]
    pub(super) fn get(&mut self, tracker: &Tracker, location: Location, is_interrupted: bool) -> &Rule {
        let module = tracker.module(location.module);
        if !matches!(module.kind(), ModuleKind::File | ModuleKind::Vdso) {
            return &Rule::FramePointer(Stop::NoRule);
        }
        if self.known.len() >= MAX_RULES {
            self.known.clear();
        }
        let key = (location.offset, location.module.0 << 1 | u32::from(is_interrupted));
        self.known
            .entry(key)
            .or_insert_with(|| find(self.cpu, &mut self.context, module, location.offset, is_interrupted))
    }
}

#[inline(never)]
fn find(
    cpu: Option<&Cpu>,
    context: &mut UnwindContext<usize>,
    module: &Module,
    offset: u64,
    is_interrupted: bool,
) -> Rule {
    let (Some(elf), Some(address)) = (module.binary(), module.file_address(offset)) else {
        return Rule::FramePointer(Stop::NoFile);
    };
    let machine = |cpu: &Cpu| if cpu.is_x86() { object::elf::EM_X86_64 } else { object::elf::EM_AARCH64 };
    let cpu = cpu.filter(|cpu| elf.is_64 && elf.machine == machine(cpu));
    if let Some(rule) = module.go_table().and_then(|table| go_rule(cpu, table, address)) {
        return rule;
    }
    let from_tables = module.tables().rule(module, address, cpu, context);
    if module.search.is_live() && !elf.source.is_intact() {
        return Rule::FramePointer(Stop::NoFile);
    }
    let may_be_trampoline = !matches!(from_tables, Some(Some(Rule::Simple(_)))) || module.kind() == ModuleKind::Vdso;
    if may_be_trampoline
        && cpu.is_some_and(|cpu| !cpu.is_x86())
        && is_sigreturn(elf, address.wrapping_add(u64::from(!is_interrupted)))
    {
        return Rule::Sigreturn;
    }
    let guess = || match cpu {
        _ if from_tables.is_some() => None,
        _ if address.wrapping_sub(elf.entry) < ENTRY_CODE && is_entry_code(module, elf, address) => {
            Some(Rule::Outermost)
        }
        Some(cpu) if is_interrupted && cpu.is_x86() && is_after_clone(elf, address) => Some(Rule::AfterClone),
        Some(cpu) if is_interrupted => without_frame(cpu, elf, address).map(Rule::Simple),
        _ if is_interrupted => None,
        // musl starts threads in code without tables.
        _ => module.function(address).filter(|function| function.name == b"__clone").map(|_| Rule::Outermost),
    };
    let guessed = guess();
    from_tables.flatten().or(guessed).unwrap_or(Rule::FramePointer(Stop::NoRule))
}

/// Whether an address shortly after the entry point is still the entry code. A library's entry point may be just the
/// start of its code, and other functions may follow closely.
fn is_entry_code(module: &Module, elf: &Elf, address: u64) -> bool {
    let is_program =
        elf.section(".interp").is_some() || elf.section(".dynamic").is_none() || module.name().starts_with("ld-");
    elf.entry != 0
        && is_program
        && module.function_start(address).is_none_or(|start| start == elf.entry)
        && (elf.entry..address).step_by(8).all(|at| module.tables().entry(module, at).is_none())
}

fn go_rule(cpu: Option<&Cpu>, table: &GoTable, address: u64) -> Option<Rule> {
    let function = table.at(address)?;
    if function.is_outermost() {
        return Some(Rule::Outermost);
    }
    let (cpu, size) = (cpu?, function.frame_size()?);
    if function.switches_stack() {
        return Some(Rule::FramePointer(Stop::NoRule));
    }
    // Every Go function with a frame saves the frame pointer: on x86-64 under the return address, on AArch64 under
    // the stack pointer, where the link register goes.
    let rule = Simple::frameless(cpu, size);
    Some(Rule::Simple(match size {
        ..=0 => rule,
        _ if cpu.is_x86() => Simple { fp: -16, has_record: true, ..rule },
        _ => Simple { ra: -size, fp: -size.saturating_add(8), has_record: true, ..rule },
    }))
}

/// Whether an AArch64 address is in `mov x8, #__NR_rt_sigreturn; svc #0`.
fn is_sigreturn(elf: &Elf, address: u64) -> bool {
    const CODE: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
    [0, 4, 8]
        .into_iter()
        .any(|back| elf.read_at_address(address.wrapping_sub(back), 8).is_some_and(|code| code == CODE))
}

/// Whether an x86-64 address is at `test %rax, %rax; jl; jz; ret`, where glibc leaves its table out after `clone`.
fn is_after_clone(elf: &Elf, address: u64) -> bool {
    matches!(elf.read_at_address(address, 8).as_deref(), Some([0x48, 0x85, 0xc0, 0x7c, _, 0x74, _, 0xc3]))
}

/// The rule for an instruction in code without tables at which the frame pointer is still, or again, the caller's.
fn without_frame(cpu: &Cpu, elf: &Elf, address: u64) -> Option<Simple> {
    let code = elf.read_at_address(address, 4)?;
    let size = match (cpu.is_x86(), elf.plt_at(address)) {
        // Only a stub on its way to the dynamic linker pushes anything.
        (true, Some(plt)) if plt.name == b".plt" => match (address - plt.address, &code[..]) {
            (..6, _) => 8,
            (..16, _) => 16,
            (_, [0xe9, ..] | [0xf2, 0xe9, ..]) => 8,
            _ => 0,
        },
        (_, Some(_)) => 0,
        (true, None) => match code[..] {
            // endbr64; push %rbp; ret
            [0xf3, 0x0f, 0x1e, 0xfa] | [0x55, 0x48, 0x89, 0xe5] | [0xc3, ..] => 0,
            // mov %rsp, %rbp
            [0x48, 0x89, 0xe5, ..] => 8,
            _ => return None,
        },
        (false, None) => match code[..] {
            // ret; paciasp; stp x29, x30, [sp, #-n]!
            [0xc0, 0x03, 0x5f, 0xd6] | [0x3f, 0x23, 0x03, 0xd5] => 0,
            [0xfd, second, third, 0xa9] if second & 0x7f == 0x7b && third & 0xc0 == 0x80 => 0,
            _ => return None,
        },
    };
    Some(Simple::frameless(cpu, size))
}
