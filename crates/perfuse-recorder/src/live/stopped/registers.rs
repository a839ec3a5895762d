//! The general registers of a stopped thread, and their parts in a system call.

use super::calls;
use perfuse_sys::Arch;
use std::io;

const MAX_WORDS: usize = 27;

/// Registers are named by their places in the set that ptrace gives.
#[derive(Debug)]
pub(super) struct Abi {
    words: usize,
    pc: usize,
    sp: usize,
    /// It has the number of a call as that is made.
    number: usize,
    result: usize,
    arguments: [usize; 6],
    /// It has the number while the thread is in the call, and else -1.
    call_in_progress: usize,
    /// The place of each register by perf's number.
    perf_places: &'static [usize],
    pub(super) call_instruction: &'static [u8],
    pub(super) close: u64,
    pub(super) execve: u64,
    /// The calls that sleep, poll or select, and give 0 when their time is up.
    pub(super) timed_waits: &'static [u64],
}

static X86_64: Abi = Abi {
    words: 27,
    pc: 16,
    sp: 19,
    number: 10,
    result: 10,
    arguments: [14, 13, 12, 7, 9, 8],
    call_in_progress: 15,
    perf_places: &[10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, 23, 24, 25, 26, 9, 8, 7, 6, 3, 2, 1, 0],
    call_instruction: &[0x0f, 0x05],
    close: 3,
    execve: 59,
    timed_waits: &[7, 23, 35, 219, 230, 232, 270, 271, 281, 441],
};

impl Abi {
    /// AArch64 has none: a call's result replaces its first argument there, so an interrupted call cannot be made again.
    pub(super) fn of_host() -> Option<&'static Self> {
        (Arch::HOST == Some(Arch::X86_64) && cfg!(target_pointer_width = "64")).then_some(&X86_64)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub(super) abi: &'static Abi,
    words: [u64; MAX_WORDS],
}

impl Registers {
    /// `None` if the thread has been killed, or runs a 32-bit program.
    pub(super) fn read(tid: u32) -> Option<Self> {
        let abi = Abi::of_host()?;
        let mut words = [0; MAX_WORDS];
        (calls::read_registers(tid, &mut words[..abi.words]).ok()? == abi.words).then_some(Self { abi, words })
    }

    pub(super) fn write(&self, tid: u32) -> io::Result<()> {
        calls::write_registers(tid, &self.words[..self.abi.words])
    }

    pub(super) fn pc(&self) -> u64 {
        self.words[self.abi.pc]
    }

    pub(super) fn sp(&self) -> u64 {
        self.words[self.abi.sp]
    }

    pub(super) fn set_pc(&mut self, pc: u64) {
        self.words[self.abi.pc] = pc;
    }

    pub(super) fn set_sp(&mut self, sp: u64) {
        self.words[self.abi.sp] = sp;
    }

    /// The number of the call that the thread is in, if it is in one.
    pub(super) fn call_number(&self) -> Option<u64> {
        let number = self.words[self.abi.call_in_progress];
        (number as i64 >= 0).then_some(number)
    }

    pub(super) fn result(&self) -> i64 {
        self.words[self.abi.result] as i64
    }

    pub(super) fn set_result(&mut self, result: i64) {
        self.words[self.abi.result] = result as u64;
    }

    pub(super) fn arguments(&self) -> [u64; 6] {
        self.abi.arguments.map(|place| self.words[place])
    }

    /// Sets as many as are given.
    pub(super) fn set_arguments(&mut self, arguments: &[u64]) {
        for (place, &argument) in self.abi.arguments.into_iter().zip(arguments) {
            self.words[place] = argument;
        }
    }

    /// Leaves the call that the thread is in, to make another by the instruction at `pc`.
    pub(super) fn prepare_call(&mut self, pc: u64, number: u64, arguments: &[u64]) {
        self.words[self.abi.call_in_progress] = u64::MAX;
        self.words[self.abi.number] = number;
        self.set_arguments(arguments);
        self.set_pc(pc);
    }

    /// The values that a sample has for a mask of perf's numbers.
    pub(super) fn sampled(&self, mask: u64) -> Vec<u64> {
        let chosen = self.abi.perf_places.iter().enumerate().filter(|(number, _)| mask >> number & 1 != 0);
        chosen.map(|(_, &place)| self.words[place]).collect()
    }
}
