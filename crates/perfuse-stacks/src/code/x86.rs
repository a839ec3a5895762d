//! x86 and x86-64 instructions.

use super::instruction::{Effect, Flow, Instruction};
use crate::cfi::cpu::Cpu;
use iced_x86::Instruction as Decoded;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
    Register,
};

pub(super) struct Disassembler {
    cpu: &'static Cpu,
    info: InstructionInfoFactory,
}

impl Disassembler {
    pub(super) fn new(cpu: &'static Cpu) -> Self {
        Self { cpu, info: InstructionInfoFactory::new() }
    }

    pub(super) fn decode(&mut self, bytes: &[u8], address: u64) -> Option<Instruction> {
        let bits = 8 * u32::from(self.cpu.word);
        let decoded = Decoder::try_with_ip(bits, bytes, address, DecoderOptions::NONE).ok()?.decode();
        if decoded.is_invalid() {
            return None;
        }
        let next = decoded.next_ip();
        let (flow, effects) = match flow(&decoded) {
            // This is how 32-bit code learns its own address.
            Flow::Call(target) if target == next && bits == 32 => (Flow::Next, self.push(None)),
            flow @ (Flow::Next | Flow::Branch(_)) => {
                (flow, self.followed(&decoded).unwrap_or_else(|| self.clobbered(&decoded)))
            }
            flow => (flow, Vec::new()),
        };
        Some(Instruction { address, next, flow, effects })
    }

    /// The effects of the instructions that frames are made with.
    fn followed(&self, decoded: &Decoded) -> Option<Vec<Effect>> {
        let operand = |index| (decoded.op_kind(index) == OpKind::Register).then(|| decoded.op_register(index));
        let first = operand(0).and_then(|register| self.whole(register));
        let second = operand(1).and_then(|register| self.whole(register));
        let word = i32::from(self.cpu.word);
        let immediate = || i32::try_from(self.signed(decoded.try_immediate(1).ok()?)).ok();
        let effect = match decoded.mnemonic() {
            _ if decoded.stack_pointer_increment() == -word => return Some(self.push(first)),
            Mnemonic::Pop if first != Some(self.cpu.sp) => return Some(self.pop(first?, self.cpu.sp)),
            Mnemonic::Leave => return Some(self.pop(self.cpu.fp, self.cpu.fp)),
            Mnemonic::Add if second.is_some() => Effect::AddRegister { to: first?, from: second? },
            Mnemonic::Add => Effect::Add { to: first?, from: first?, offset: immediate()? },
            Mnemonic::Sub => Effect::Add { to: first?, from: first?, offset: immediate()?.checked_neg()? },
            Mnemonic::Xor if operand(0) == operand(1) => Effect::Zero(self.column(operand(0)?)?),
            Mnemonic::Lea if decoded.is_ip_rel_memory_operand() => {
                return Some(vec![Effect::Clobber(first?), Effect::TakeAddress(decoded.ip_rel_memory_address())]);
            }
            Mnemonic::Lea => {
                self.memory(decoded).and_then(|(from, offset)| Some(Effect::Add { to: first?, from, offset }))?
            }
            Mnemonic::Mov if decoded.op0_kind() == OpKind::Memory => {
                self.memory(decoded).map(|(base, offset)| Effect::Store { from: second, base, offset })?
            }
            Mnemonic::Mov if decoded.op1_kind() == OpKind::Memory => {
                self.memory(decoded).and_then(|(base, offset)| Some(Effect::Load { to: first?, base, offset }))?
            }
            Mnemonic::Mov => Effect::Add { to: first?, from: second?, offset: 0 },
            _ => return None,
        };
        Some(vec![effect])
    }

    fn clobbered(&mut self, decoded: &Decoded) -> Vec<Effect> {
        let used = self.info.info_options(decoded, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers().to_vec();
        let written = used.iter().filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        written.filter_map(|used| self.column(used.register())).map(Effect::Clobber).collect()
    }

    fn push(&self, from: Option<u8>) -> Vec<Effect> {
        let sp = self.cpu.sp;
        let offset = -i32::from(self.cpu.word);
        vec![Effect::Store { from, base: sp, offset }, Effect::Add { to: sp, from: sp, offset }]
    }

    /// Pops a register from where `base` points.
    fn pop(&self, to: u8, base: u8) -> Vec<Effect> {
        let sp = self.cpu.sp;
        let word = i32::from(self.cpu.word);
        vec![Effect::Add { to: sp, from: base, offset: word }, Effect::Load { to, base: sp, offset: -word }]
    }

    /// The base register and displacement of a memory operand that has nothing else.
    fn memory(&self, decoded: &Decoded) -> Option<(u8, i32)> {
        let is_plain = decoded.memory_index() == Register::None && decoded.segment_prefix() == Register::None;
        let offset = self.signed(decoded.memory_displacement64()).try_into().ok()?;
        is_plain.then_some((self.whole(decoded.memory_base())?, offset))
    }

    fn signed(&self, number: u64) -> i64 {
        if self.cpu.word == 4 { (number as i32).into() } else { number as i64 }
    }

    fn whole(&self, register: Register) -> Option<u8> {
        self.column(register).filter(|_| register.size() == self.cpu.word.into())
    }

    /// Of the general register that this is, or is a part of.
    fn column(&self, register: Register) -> Option<u8> {
        const X86_64: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        let number = register.is_gpr().then(|| register.full_register().number())?;
        Some(if self.cpu.word == 4 { number as u8 } else { X86_64[number] })
    }
}

pub(super) fn flow(decoded: &Decoded) -> Flow {
    let target = decoded.near_branch_target();
    match (decoded.mnemonic(), decoded.flow_control()) {
        (Mnemonic::Syscall | Mnemonic::Sysenter | Mnemonic::Int, _) => Flow::SystemCall,
        (Mnemonic::Hlt, _) | (_, FlowControl::Interrupt | FlowControl::Exception) => Flow::Trap,
        (_, FlowControl::UnconditionalBranch) => Flow::Jump(target),
        (_, FlowControl::ConditionalBranch) => Flow::Branch(target),
        (_, FlowControl::Call) => Flow::Call(target),
        (_, FlowControl::IndirectCall) => Flow::IndirectCall,
        (_, FlowControl::IndirectBranch) if decoded.is_ip_rel_memory_operand() => Flow::TailCall,
        (_, FlowControl::IndirectBranch) => Flow::IndirectJump,
        (_, FlowControl::Return) => Flow::Return,
        _ => Flow::Next,
    }
}
