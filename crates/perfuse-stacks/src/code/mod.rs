//! Machine code: what it says of its own frames, for where no table does, and how it is written.

mod aarch64;
pub(crate) mod calls;
mod flow;
pub(crate) mod frame;
pub(crate) mod instruction;
mod reader;
pub(crate) mod roots;
mod state;
pub(crate) mod text;
mod x86;

pub(crate) use reader::Code;
pub(crate) use state::Value;
