//! The registers of the architectures that we unwind, by their DWARF numbers.

use crate::elf::Elf;
use object::elf;
use perfuse_records::RegisterAbi;
use perfuse_sys::Arch;

/// x86-64 has 17 columns, AArch64 and RISC-V 32.
pub(crate) const COLUMNS: usize = 32;

#[derive(Debug)]
pub(crate) struct Cpu {
    pub(crate) arch: Arch,
    machine: elf::Machine,
    /// The size of an address, in bytes.
    pub(crate) word: u8,
    pub(crate) sp: u8,
    pub(crate) fp: u8,
    /// The column of the return address.
    pub(crate) ra: u8,
    /// A callee-saved register that hand-written code keeps its frame in, as the dynamic linker's resolver does.
    pub(crate) base: u8,
    /// The columns that a call leaves as they were, as bits.
    pub(crate) preserved: u32,
    /// The code that a signal handler returns to: the system call `rt_sigreturn`, in the one spelling that all unwinders know.
    pub(crate) signal_return: &'static [u8],
    /// perf's number for the register of each column.
    perf_numbers: &'static [u8],
    perf_pc: u8,
}

pub(crate) const IN_ORDER: [u8; COLUMNS] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
    31,
];

static X86: Cpu = Cpu {
    arch: Arch::X86,
    machine: elf::EM_386,
    word: 4,
    sp: 4,
    fp: 5,
    ra: 8,
    base: 3,
    preserved: 0b1111_1000,
    signal_return: &[0xb8, 0xad, 0, 0, 0, 0xcd, 0x80],
    perf_numbers: &[0, 2, 3, 1, 7, 6, 4, 5],
    perf_pc: 8,
};

static X86_64: Cpu = Cpu {
    arch: Arch::X86_64,
    machine: elf::EM_X86_64,
    word: 8,
    sp: 7,
    fp: 6,
    ra: 16,
    base: 3,
    preserved: 0b1111_0000_1100_1000,
    signal_return: &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05],
    perf_numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23],
    perf_pc: 8,
};

static AARCH64: Cpu = Cpu {
    arch: Arch::Aarch64,
    machine: elf::EM_AARCH64,
    word: 8,
    sp: 31,
    fp: 29,
    ra: 30,
    base: 19,
    preserved: 0xbff8_0000,
    signal_return: &[0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4],
    perf_numbers: &IN_ORDER,
    perf_pc: 32,
};

/// perf has the program counter in the place of the zero register, which no table names.
static RISCV64: Cpu = Cpu {
    arch: Arch::RiscV64,
    machine: elf::EM_RISCV,
    word: 8,
    sp: 2,
    fp: 8,
    ra: 1,
    base: 9,
    preserved: 0x0ffc_0304,
    signal_return: &[0x93, 0x08, 0xb0, 0x08, 0x73, 0x00, 0x00, 0x00],
    perf_numbers: &IN_ORDER,
    perf_pc: 0,
};

static ALL: [&Cpu; 4] = [&X86_64, &AARCH64, &X86, &RISCV64];

impl Cpu {
    pub(crate) fn of(arch: Arch) -> Option<&'static Self> {
        ALL.into_iter().find(|cpu| cpu.arch == arch)
    }

    pub(crate) fn of_binary(elf: &Elf) -> Option<&'static Self> {
        ALL.into_iter().find(|cpu| cpu.machine == elf.machine && usize::from(cpu.word) == elf.word_size())
    }

    /// That of a process with this word size, under this CPU's kernel.
    pub(crate) fn running(&'static self, abi: RegisterAbi) -> Option<&'static Self> {
        match abi {
            RegisterAbi::Bits32 if self.is_x86() => Some(&X86),
            RegisterAbi::Bits64 if self.is_x86() => Some(&X86_64),
            RegisterAbi::Bits64 => Some(self),
            _ => None,
        }
    }

    /// Of either word size.
    #[inline]
    pub(crate) fn is_x86(&self) -> bool {
        matches!(self.arch, Arch::X86_64 | Arch::X86)
    }

    /// How far a call lowers the stack pointer.
    pub(crate) fn pushed_by_call(&self) -> i32 {
        if self.is_x86() { self.word.into() } else { 0 }
    }

    /// The bits of a word.
    #[inline]
    pub(crate) fn word_mask(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.word)
    }

    /// The address of the outer frame pointer and the return address that a frame pointer stands for.
    pub(crate) fn frame_record(&self, fp: u64) -> u64 {
        if self.arch == Arch::RiscV64 { fp.wrapping_sub(16) } else { fp }
    }

    pub(crate) fn register_mask(&self) -> u64 {
        self.perf_numbers.iter().fold(1 << self.perf_pc, |mask, number| mask | 1 << number)
    }

    /// `get` takes perf's number of a register.
    pub(crate) fn registers(&self, get: impl Fn(u32) -> Option<u64>) -> Option<Registers> {
        let mut registers = Registers::at(self, get(self.perf_pc.into())?);
        for (column, &number) in (0..).zip(self.perf_numbers) {
            registers.set(column, get(number.into()).map(|value| value & self.word_mask()));
        }
        Some(registers)
    }
}

/// The registers of one frame, as far as they are known.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// The program counter.
    pub pc: u64,
    /// Whether `pc` is an instruction that was interrupted, and not a return address.
    pub is_interrupted: bool,
    /// Whether the stack pointer is only a lower bound, as after following an AArch64 frame record.
    pub(crate) is_sp_rough: bool,
    sp_column: u8,
    fp_column: u8,
    values: [u64; COLUMNS],
    known: u32,
}

impl Registers {
    pub(crate) fn at(cpu: &Cpu, pc: u64) -> Self {
        let (sp_column, fp_column) = (cpu.sp, cpu.fp);
        Self { pc, is_interrupted: true, is_sp_rough: false, sp_column, fp_column, values: [0; COLUMNS], known: 0 }
    }

    /// The register with this DWARF number.
    #[inline]
    pub fn get(&self, column: u8) -> Option<u64> {
        let column = usize::from(column);
        (column < COLUMNS && self.known >> column & 1 != 0).then(|| self.values[column])
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> Option<u64> {
        self.get(self.sp_column)
    }

    /// The frame pointer register, whatever the code keeps in it.
    #[inline]
    pub fn fp(&self) -> Option<u64> {
        self.get(self.fp_column)
    }

    #[inline]
    pub(crate) fn set(&mut self, column: u8, value: Option<u64>) {
        self.values[usize::from(column)] = value.unwrap_or(0);
        self.known = self.known & !(1 << column) | u32::from(value.is_some()) << column;
    }

    #[inline]
    pub(crate) fn forget_all(&mut self) {
        self.known = 0;
    }

    /// An address within the instruction that this frame is executing.
    #[inline]
    pub fn instruction(&self) -> u64 {
        self.pc.wrapping_sub(u64::from(!self.is_interrupted))
    }
}
