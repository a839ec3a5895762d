//! The registers and the stack after some instructions, in terms of what they were before.

use super::instruction::Effect;
use crate::cfi::cpu::{COLUMNS, Cpu};

/// A frame's first stores save its registers. Later ones than this many are not kept.
const MAX_SLOTS: usize = 48;

/// A register plus an offset; then, for each load, the word at that address plus the next offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    register: u8,
    loads: u8,
    /// A register that is added after the first load, as by code that keeps the size of its frame in that frame.
    addend: Option<u8>,
    offsets: [i32; 3],
}

impl Value {
    pub(super) fn of(register: u8) -> Self {
        Self { register, loads: 0, addend: None, offsets: [0; 3] }
    }

    pub(super) fn plus(mut self, offset: i32) -> Option<Self> {
        let last = &mut self.offsets[usize::from(self.loads)];
        *last = last.checked_add(offset)?;
        Some(self)
    }

    /// The sum of this register and a word that has been loaded.
    fn plus_word(self, word: Self) -> Option<Self> {
        let is_simple = self.loads == 0 && word.loads == 1 && word.addend.is_none();
        is_simple.then_some(Self { addend: Some(self.register), ..word })?.plus(self.offsets[0])
    }

    /// The word at this address.
    pub(super) fn loaded(self) -> Option<Self> {
        (usize::from(self.loads) + 1 < self.offsets.len()).then_some(Self { loads: self.loads + 1, ..self })
    }

    /// How much more this is than what a register was, if that is a constant.
    pub(super) fn offset_from(self, register: u8) -> Option<i32> {
        (self.register == register && self.loads == 0).then_some(self.offsets[0])
    }

    pub(crate) fn evaluate<E>(
        self,
        register: impl Fn(u8) -> Result<u64, E>,
        word: impl Fn(u64) -> Result<u64, E>,
    ) -> Result<u64, E> {
        let first = register(self.register)?.wrapping_add_signed(self.offsets[0].into());
        let addends = [self.addend.map_or(Ok(0), &register)?, 0];
        let mut loads = self.offsets[1..=self.loads.into()].iter().zip(addends);
        loads.try_fold(first, |address, (&offset, addend)| {
            Ok(word(address)?.wrapping_add_signed(offset.into()).wrapping_add(addend))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Slot {
    address: Value,
    value: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct State {
    registers: [Option<Value>; COLUMNS],
    /// What has been stored on the stack.
    slots: Vec<Slot>,
    /// The stack pointer at the first call that was passed.
    pub(super) sp_at_call: Option<Value>,
}

impl State {
    pub(super) fn new() -> Self {
        let registers = std::array::from_fn(|register| Some(Value::of(register as u8)));
        Self { registers, slots: Vec::new(), sp_at_call: None }
    }

    pub(super) fn register(&self, register: u8) -> Option<Value> {
        self.registers[usize::from(register)]
    }

    pub(super) fn word(&self, address: Value) -> Option<Value> {
        self.slots.iter().find(|slot| slot.address == address).map_or_else(|| address.loaded(), |slot| slot.value)
    }

    /// Where a value has been stored.
    pub(super) fn slot_of(&self, value: Value) -> Option<Value> {
        self.slots.iter().find(|slot| slot.value == Some(value)).map(|slot| slot.address)
    }

    pub(super) fn apply(&mut self, cpu: &Cpu, effect: Effect) {
        let sum = |register, offset| self.register(register)?.plus(offset);
        let (to, value) = match effect {
            Effect::Add { to, from, offset } => (to, sum(from, offset)),
            Effect::AddRegister { to, from } => {
                (to, self.register(to).zip(self.register(from)).and_then(|(register, word)| register.plus_word(word)))
            }
            Effect::Load { to, base, offset } => (to, sum(base, offset).and_then(|address| self.word(address))),
            Effect::Zero(to) | Effect::Clobber(to) => (to, None),
            Effect::Store { from, base, offset } => {
                let is_on_stack = |address: &Value| base == cpu.sp || [cpu.sp, cpu.fp].contains(&address.register);
                if let Some(address) = sum(base, offset).filter(is_on_stack) {
                    self.store(Slot { address, value: from.and_then(|from| self.register(from)) });
                }
                return;
            }
            Effect::TakeAddress(_) => return,
        };
        self.registers[usize::from(to)] = value;
    }

    fn store(&mut self, new: Slot) {
        if let Some(old) = self.slots.iter_mut().find(|slot| slot.address == new.address) {
            *old = new;
        } else if self.slots.len() < MAX_SLOTS {
            self.slots.push(new);
        }
    }

    /// A function is called, and returns with the registers that the ABI has it preserve.
    pub(super) fn pass_call(&mut self, cpu: &Cpu) {
        self.sp_at_call = self.sp_at_call.or(self.register(cpu.sp));
        for (register, value) in self.registers.iter_mut().enumerate() {
            *value = value.filter(|_| cpu.preserved >> register & 1 != 0);
        }
    }

    /// Keeps only what also holds after another path.
    pub(super) fn merge(&mut self, other: &Self) {
        for (own, others) in self.registers.iter_mut().zip(other.registers) {
            *own = own.filter(|&own| Some(own) == others);
        }
        for slot in &mut self.slots {
            slot.value = slot.value.filter(|&value| Some(value) == other.word(slot.address));
        }
        for slot in &other.slots {
            if self.word(slot.address) != slot.value {
                self.store(Slot { value: None, ..*slot });
            }
        }
        self.sp_at_call = self.sp_at_call.or(other.sp_at_call);
    }
}
