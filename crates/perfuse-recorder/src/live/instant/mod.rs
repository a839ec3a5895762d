//! Reading a thread at the instant of its sample.
//!
//! An interpreter's frames, and the part of a stack beyond the dump, are not in the kernel's sample, and a moment later
//! they are another moment's. So while some process needs them, each CPU has a reader thread that is pinned there and
//! woken by every sample. It takes the CPU from the sampled thread before that runs on, and reads its memory. The
//! scheduler promises none of this, so a reading is used only if the scheduler's own records vouch for it.
//!
//! | module | job |
//! |---|---|
//! | `needs`, `deep` | which processes need what, and copying it |
//! | `lull` | when the readers may rest |
//! | `readers`, `reader`, `credit` | starting and ending the threads, the work of one, and its right to preempt |
//! | `outbox`, `switches`, `wakings`, `readings` | the way of a reading to its sample, and the evidence for it |
//! | `pace` | how soon the rings are read, which decides how soon a need is known |

mod calls;
mod credit;
mod deep;
mod lull;
mod needs;
mod outbox;
mod pace;
mod reader;
mod readers;
mod readings;
mod switches;
mod wakings;

pub(super) use calls::read_memory;
pub(super) use lull::Lull;
pub(super) use needs::Needs;
pub(super) use pace::Pace;
pub(super) use readers::Readers;
pub(super) use readings::Readings;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
