//! What machine code says of its own frames, for where no table does.

mod aarch64;
pub(crate) mod calls;
mod flow;
pub(crate) mod frame;
pub(crate) mod instruction;
mod reader;
pub(crate) mod roots;
mod state;
mod x86;

pub(crate) use reader::Code;
pub(crate) use state::Value;
