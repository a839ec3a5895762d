//! Opening files that others have named, and keeping files of our own.

mod access;
mod cache;
mod open;
mod spool;

pub(crate) use access::Access;
pub(crate) use cache::{cache_home, is_ours, write_whole};
pub(crate) use open::{Held, Opened, Stamp, as_path, nanoseconds, now, under};
pub(crate) use spool::spool;
