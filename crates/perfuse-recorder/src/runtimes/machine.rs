//! Runs x86-64 code ahead of where it was stopped, to see what becomes of the stack.
//!
//! Generated code has no unwind tables, and a frame is in a known state only at a call, a return or a jump to other
//! code. Every way there gives the same frame, so conditions are not evaluated and loops are run once.

use super::Memory;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic};
use iced_x86::{OpAccess, OpKind, Register};
use perfuse_stacks::{MachineFrame, Registers, StackMemory, Stop};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The longest way out is through an unrolled hash function.
const MAX_INSTRUCTIONS: usize = 4096;
const MAX_INSTRUCTION_LENGTH: usize = 15;
const WINDOW: usize = 512;
/// For each register, in the order of their encoding.
const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
const CALLER_SAVED: [Register; 9] = {
    use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
    [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
};

/// A thread's registers and stack, as far as they are known.
#[derive(Clone, Debug)]
pub(super) struct Machine<'a> {
    pub(super) pc: u64,
    /// Whether it has pointed the frame pointer to a new frame.
    pub(super) has_entered: bool,
    registers: [Option<u64>; 16],
    stack: StackMemory<'a>,
    stores: Vec<Store>,
}

#[derive(Clone, Copy, Debug)]
struct Store {
    address: u64,
    value: Option<u64>,
}

/// An instruction that leaves the code, for good or for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Call {
        return_address: u64,
    },
    Return,
    /// To a fixed address.
    Jump,
    RegisterJump {
        target: Option<u64>,
    },
    MemoryJump,
}

impl<'a> Machine<'a> {
    pub(super) fn new(registers: &Registers, stack: StackMemory<'a>) -> Self {
        let values = DWARF_NUMBERS.map(|number| registers.get(number));
        Self { pc: registers.pc, has_entered: false, registers: values, stack, stores: Vec::new() }
    }

    pub(super) fn in_frame(frame: &MachineFrame, stack: StackMemory<'a>) -> Self {
        let mut machine = Self { pc: frame.pc, has_entered: false, registers: [None; 16], stack, stores: Vec::new() };
        machine.set(Register::RSP, frame.sp);
        machine.set(Register::RBP, frame.fp);
        machine
    }

    pub(super) fn sp(&self) -> Option<u64> {
        self.get(Register::RSP)
    }

    pub(super) fn fp(&self) -> Option<u64> {
        self.get(Register::RBP)
    }

    /// In HotSpot, the pointer to the running bytecode. While a method is entered, the caller's stack pointer.
    pub(super) fn r13(&self) -> Option<u64> {
        self.get(Register::R13)
    }

    pub(super) fn word(&self, address: u64) -> Result<u64, Stop> {
        match self.stores.iter().rfind(|store| store.address == address) {
            Some(store) => store.value.ok_or(Stop::BadFrame),
            None => self.stack.word(address),
        }
    }

    /// Every exit from `code` that can be reached, the nearest along the straight way first.
    pub(super) fn exits<'m>(&self, memory: &'m Memory, code: Range<u64>) -> Exits<'a, 'm> {
        Exits {
            instructions: Instructions { memory, start: 0, length: 0, bytes: [0; WINDOW] },
            code,
            pending: vec![self.clone()],
            visited: FxHashSet::default(),
            effects: InstructionInfoFactory::new(),
        }
    }

    fn get(&self, register: Register) -> Option<u64> {
        register.is_gpr64().then(|| self.registers[register.number()])?
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if register.is_gpr() {
            self.registers[register.full_register().number()] = value.filter(|_| register.is_gpr64());
        }
    }

    fn address(&self, instruction: &Instruction, operand: u32) -> Option<u64> {
        instruction.virtual_address(operand, 0, |register, _, _| match register {
            Register::DS | Register::SS => Some(0),
            _ => self.get(register),
        })
    }

    fn operand(&self, instruction: &Instruction, operand: u32) -> Option<u64> {
        match instruction.op_kind(operand) {
            OpKind::Register => self.get(instruction.op_register(operand)),
            OpKind::Memory => self.word(self.address(instruction, operand)?).ok(),
            _ => instruction.try_immediate(operand).ok(),
        }
    }

    fn move_sp(&mut self, by: i32) {
        self.set(Register::RSP, self.sp().map(|sp| sp.wrapping_add_signed(by.into())));
    }

    fn store(&mut self, address: Option<u64>, value: Option<u64>) {
        self.stores.extend(address.map(|address| Store { address, value }));
    }

    fn pop(&mut self) -> Option<u64> {
        let value = self.sp().and_then(|sp| self.word(sp).ok());
        self.move_sp(8);
        value
    }

    /// Follows what handles frames, and forgets the registers that anything else writes.
    fn execute(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        let target = instruction.op0_register();
        let combine = |with: fn(u64, u64) -> u64| Some(with(self.get(target)?, self.operand(instruction, 1)?));
        match instruction.mnemonic() {
            Mnemonic::Push => {
                let value = self.operand(instruction, 0);
                self.move_sp(instruction.stack_pointer_increment());
                self.store(self.sp(), value);
            }
            Mnemonic::Pop => {
                let value = self.pop();
                self.set(target, value);
            }
            Mnemonic::Pushfq | Mnemonic::Popfq => self.move_sp(instruction.stack_pointer_increment()),
            Mnemonic::Leave => {
                self.set(Register::RSP, self.fp());
                let fp = self.pop();
                self.set(Register::RBP, fp);
            }
            Mnemonic::Mov if target.is_gpr64() => {
                self.has_entered |= target == Register::RBP && instruction.op1_register() == Register::RSP;
                self.set(target, self.operand(instruction, 1));
            }
            Mnemonic::Mov if instruction.code() == Code::Mov_rm64_r64 && instruction.memory_base() == Register::RSP => {
                self.store(self.address(instruction, 0), self.operand(instruction, 1));
            }
            Mnemonic::Lea => self.set(target, self.address(instruction, 1)),
            Mnemonic::Add if target.is_gpr64() => self.set(target, combine(u64::wrapping_add)),
            Mnemonic::Sub if target.is_gpr64() => self.set(target, combine(u64::wrapping_sub)),
            Mnemonic::And if target.is_gpr64() => self.set(target, combine(|value, mask| value & mask)),
            _ => {
                for used in effects.info(instruction).used_registers() {
                    if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                        self.set(used.register(), None);
                    }
                }
            }
        }
    }
}

pub(super) struct Exits<'a, 'm> {
    instructions: Instructions<'m>,
    code: Range<u64>,
    pending: Vec<Machine<'a>>,
    visited: FxHashSet<u64>,
    effects: InstructionInfoFactory,
}

impl<'a> Exits<'a, '_> {
    /// Follows one way until it ends.
    fn follow(&mut self, machine: &mut Machine<'a>) -> Option<Exit> {
        while self.visited.len() < MAX_INSTRUCTIONS && self.visited.insert(machine.pc) {
            if !self.code.contains(&machine.pc) {
                return Some(Exit::Jump);
            }
            let instruction = self.instructions.at(machine.pc)?;
            machine.pc = instruction.next_ip();
            match instruction.flow_control() {
                _ if instruction.mnemonic() == Mnemonic::Hlt => return None,
                FlowControl::Next | FlowControl::XbeginXabortXend => machine.execute(&instruction, &mut self.effects),
                FlowControl::UnconditionalBranch => machine.pc = instruction.near_branch_target(),
                FlowControl::ConditionalBranch => {
                    self.pending.push(Machine { pc: instruction.near_branch_target(), ..machine.clone() });
                }
                FlowControl::IndirectBranch if instruction.op0_kind() == OpKind::Register => {
                    return Some(Exit::RegisterJump { target: machine.operand(&instruction, 0) });
                }
                FlowControl::IndirectBranch => return Some(Exit::MemoryJump),
                FlowControl::Return => return Some(Exit::Return),
                FlowControl::Call | FlowControl::IndirectCall => {
                    let mut returned = machine.clone();
                    CALLER_SAVED.into_iter().for_each(|register| returned.set(register, None));
                    self.pending.push(returned);
                    return Some(Exit::Call { return_address: machine.pc });
                }
                _ => return None,
            }
        }
        None
    }
}

impl<'a> Iterator for Exits<'a, '_> {
    /// With the machine as it is just before the exit.
    type Item = (Exit, Machine<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut machine = self.pending.pop()?;
            if let Some(exit) = self.follow(&mut machine) {
                return Some((exit, machine));
            }
        }
    }
}

/// A window on the process's code.
struct Instructions<'m> {
    memory: &'m Memory,
    start: u64,
    length: usize,
    bytes: [u8; WINDOW],
}

impl Instructions<'_> {
    fn at(&mut self, pc: u64) -> Option<Instruction> {
        if pc < self.start || pc - self.start >= self.length.saturating_sub(MAX_INSTRUCTION_LENGTH) as u64 {
            self.start = pc;
            self.length = self.memory.read_some(pc, &mut self.bytes);
        }
        let bytes = &self.bytes[(pc - self.start) as usize..self.length];
        let instruction = Decoder::with_ip(64, bytes, pc, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }
}

/// Whether a call ends at this address.
pub(super) fn follows_call(memory: &Memory, address: u64) -> bool {
    let Some(bytes) = memory.array::<7>(address.wrapping_sub(7)) else { return false };
    (0..bytes.len() - 1).any(|start| {
        let instruction = Decoder::new(64, &bytes[start..], DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && start + instruction.len() == bytes.len()
    })
}
