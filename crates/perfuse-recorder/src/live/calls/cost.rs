//! What the probes cost a call on this machine, measured on a function of our own that has the same two.

use super::probes::ProbeEvents;
use crate::stages::register_mask;
use perfuse::sample::Sampler;
use perfuse::system;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::Program;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

const OWN_FILE: &str = "/proc/self/exe";
const CALLS: usize = 101;
const DUMP_BYTES: u32 = 2 << 10;

#[inline(never)]
extern "C" fn do_nothing() {
    black_box(&mut 0u64);
}

/// The offsets of that function's first and last instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Yardstick {
    entry: u64,
    exit: u64,
}

impl Yardstick {
    /// `None` where this code is in a shared library.
    pub(super) fn find() -> Option<Self> {
        let address = (do_nothing as *const ()).addr() as u64;
        let own = std::fs::read_link(OWN_FILE).ok()?;
        let mappings = system::code_mappings(std::process::id()).ok()?;
        let mapping = mappings.iter().find(|it| (it.start..it.end).contains(&address));
        let mapping = mapping.filter(|it| it.path == own.as_os_str().as_encoded_bytes())?;
        let entry = address - mapping.start + mapping.offset;
        Some(Self { entry, exit: Program::new(&[OWN_FILE.into()]).first_return(entry)? })
    }

    pub(super) fn entry<'a>(self) -> (&'a Path, u64) {
        (Path::new(OWN_FILE), self.entry)
    }

    pub(super) fn exit<'a>(self) -> (&'a Path, u64) {
        (Path::new(OWN_FILE), self.exit)
    }
}

impl ProbeEvents {
    /// Call it while the events are open elsewhere, as the last close of a probe takes a tenth of a second.
    pub(in crate::live) fn measure_cost(&self) -> Option<Doubt> {
        self.yardstick?;
        let mask = register_mask()?;
        let entries = Sampler::builder(&self.entries).user_registers(mask).user_stack(8);
        let _sampler =
            entries.event(&self.exits).user_registers(mask).user_stack(DUMP_BYTES).ring_bytes(512 << 10).open().ok()?;
        let mut times = [0; CALLS].map(|_| {
            let start = Instant::now();
            black_box(do_nothing as extern "C" fn())();
            start.elapsed()
        });
        times.sort_unstable();
        Some(Doubt::new(Kind::PROBE_COST).amount(times[CALLS / 2].as_nanos() as u64))
    }
}
