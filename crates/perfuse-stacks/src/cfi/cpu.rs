//! The registers of the architectures that we unwind, by their DWARF numbers.

use perfuse_sys::Arch;

/// x86-64 has 17 columns, AArch64 32.
pub(crate) const COLUMNS: usize = 32;

#[derive(Debug)]
pub(crate) struct Cpu {
    pub(crate) arch: Arch,
    pub(crate) sp: u8,
    pub(crate) fp: u8,
    /// The column of the return address.
    pub(crate) ra: u8,
    /// A callee-saved register that hand-written code keeps its frame in, as the dynamic linker's resolver does.
    pub(crate) base: u8,
    /// perf's number for the register of each column.
    perf_numbers: &'static [u8],
    perf_pc: u8,
}

static X86_64: Cpu = Cpu {
    arch: Arch::X86_64,
    sp: 7,
    fp: 6,
    ra: 16,
    base: 3,
    perf_numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23],
    perf_pc: 8,
};

static AARCH64: Cpu = Cpu {
    arch: Arch::Aarch64,
    sp: 31,
    fp: 29,
    ra: 30,
    base: 19,
    perf_numbers: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29,
        30, 31,
    ],
    perf_pc: 32,
};

impl Cpu {
    pub(crate) fn of(arch: Arch) -> Option<&'static Self> {
        [&X86_64, &AARCH64].into_iter().find(|cpu| cpu.arch == arch)
    }

    pub(crate) fn is_x86(&self) -> bool {
        self.arch == Arch::X86_64
    }

    pub(crate) fn register_mask(&self) -> u64 {
        self.perf_numbers.iter().fold(1 << self.perf_pc, |mask, number| mask | 1 << number)
    }

    /// `get` takes perf's number of a register.
    pub(crate) fn registers(&self, get: impl Fn(u32) -> Option<u64>) -> Option<Registers> {
        let mut registers = Registers::at(self, get(self.perf_pc.into())?);
        (0..).zip(self.perf_numbers).for_each(|(column, &number)| registers.set(column, get(number.into())));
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
