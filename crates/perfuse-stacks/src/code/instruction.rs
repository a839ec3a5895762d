//! An instruction of any architecture, reduced to what matters to a frame. Registers have their DWARF numbers.

#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) address: u64,
    /// The address after it.
    pub(crate) next: u64,
    pub(crate) flow: Flow,
    /// In order. Those of a call are only what is not undone by its return.
    pub(crate) effects: Vec<Effect>,
}

/// Where execution goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    SystemCall,
    Jump(u64),
    Branch(u64),
    Call(u64),
    IndirectCall,
    /// A jump to a function that the dynamic linker has chosen.
    TailCall,
    /// A `switch`, or a tail call.
    IndirectJump,
    Return,
    Trap,
    /// The bytes are no instruction that the disassembler knows.
    Unknown,
}

impl Flow {
    pub(super) fn is_call(self) -> bool {
        matches!(self, Self::Call(_) | Self::IndirectCall)
    }

    pub(super) fn falls_through(self) -> bool {
        self.is_call() || matches!(self, Self::Next | Self::SystemCall | Self::Branch(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// `to = from + offset`
    Add {
        to: u8,
        from: u8,
        offset: i32,
    },
    /// `to += from`
    AddRegister {
        to: u8,
        from: u8,
    },
    /// `to = *(base + offset)`
    Load {
        to: u8,
        base: u8,
        offset: i32,
    },
    /// `*(base + offset) = from`, or something that is no whole register.
    Store {
        from: Option<u8>,
        base: u8,
        offset: i32,
    },
    Zero(u8),
    /// The register gets a value that is not followed.
    Clobber(u8),
    /// This address is put in a register.
    TakeAddress(u64),
}

impl Instruction {
    pub(crate) fn writes(&self, register: u8) -> bool {
        self.effects.iter().any(|effect| match *effect {
            Effect::Add { to, .. }
            | Effect::AddRegister { to, .. }
            | Effect::Load { to, .. }
            | Effect::Zero(to)
            | Effect::Clobber(to) => to == register,
            Effect::Store { .. } | Effect::TakeAddress(_) => false,
        })
    }
}
