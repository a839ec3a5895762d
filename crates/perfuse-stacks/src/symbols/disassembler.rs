//! The instructions of a function, with their source lines and the names of what they call.

use super::resolver::{Detail, Resolver};
use crate::code::text::{Printer, Reference};
use crate::demangle::demangle;
use crate::elf::{Elf, Got, Pointee};
use crate::find::Lack;
use crate::symbol::Frame;
use crate::track::Module;
use perfuse_records::Printable;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// The most bytes of one function.
const LARGEST: u64 = 4 << 20;

/// Lists the functions of one module, from the very file that ran. It opens that at its first use, keeps what it has
/// parsed, and may outlive the tracker.
pub struct Disassembler(Mutex<Reader>);

/// The instructions of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// In order, and without gaps.
    pub instructions: Vec<Listed>,
    /// Says so if some may be wrong.
    pub doubt: Option<Doubt>,
}

/// An instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// The [offsets](crate::Location::offset) of its bytes.
    pub offsets: Range<u64>,
    /// Its linked address.
    pub address: u64,
    /// In AT&T's syntax on x86.
    pub text: String,
    /// The linked address that it jumps to, if that is in the same function.
    pub target: Option<u64>,
    /// The function that it calls or jumps to.
    pub callee: Option<Arc<str>>,
    /// Innermost first. A function without a name has none.
    pub frames: Box<[Frame]>,
}

struct Reader {
    module: Module,
    detail: Detail,
    resolver: Resolver,
    got: Option<Got>,
}

/// An address, by the function that it is in.
struct Named {
    function: Arc<str>,
    distance: u64,
}

impl Disassembler {
    pub(super) fn new(module: Module, detail: Detail, resolver: Resolver) -> Self {
        Self(Mutex::new(Reader { module, detail, resolver, got: None }))
    }

    /// The function that covers an offset.
    ///
    /// # Errors
    /// Why its code cannot be had.
    pub fn function_at(&self, offset: u64) -> Result<Listing, Box<Doubt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).function_at(offset)
    }
}

impl Reader {
    fn function_at(&mut self, offset: u64) -> Result<Listing, Box<Doubt>> {
        let Self { module, detail, resolver, got } = self;
        let elf = module.binary_or_lack().map_err(|lack| lacking(module, lack))?;
        let intact = || if module.is_intact() { Ok(()) } else { Err(lacking(module, Lack::Overwritten)) };
        intact()?;
        let mut printer = Printer::of(elf).ok_or_else(|| no_code(module, "only x86 and AArch64 are disassembled"))?;
        let of_symbol = resolver.in_file(*detail, module, offset).and_then(|symbol| symbol.function().range());
        let offsets = (of_symbol.or_else(|| module.unwind_range(offset)))
            .ok_or_else(|| no_code(module, "no symbol or unwind table says where the function starts"))?;
        let size = offsets.end - offsets.start;
        if size > LARGEST {
            return Err(no_code(module, "the function has more than 4 MiB of code"));
        }
        let unreadable = || lacking(module, Lack::Unreadable);
        let start = elf.address_of(offsets.start).ok_or_else(unreadable)?;
        let code = elf.read_at_address(start, size).ok_or_else(unreadable)?;

        let mut listing = Listing { instructions: Vec::new(), doubt: None };
        let mut done = 0;
        while done < code.len() {
            let address = start.wrapping_add(done as u64);
            let offset = offsets.start + done as u64;
            let printed = printer.print(&code[done..], address);
            done += printed.length;
            if printed.loses_step && listing.doubt.is_none() {
                let place = format!("{address:#x} in {}", Printable(module.name()));
                listing.doubt = Some(Doubt::new(Kind::UNDECODED_BYTES).detail(place));
            }
            let mut listed = Listed {
                offsets: offset..offsets.start + done as u64,
                address,
                text: printed.text,
                target: None,
                callee: None,
                frames: resolver.in_file(*detail, module, offset).map(|symbol| symbol.frames).unwrap_or_default(),
            };
            match printed.reference {
                Some(Reference::Jump(target)) if target.wrapping_sub(start) < size => listed.target = Some(target),
                Some(reference) => listed.refer_to(reference, name_of(reference, module, elf, got)),
                None => {}
            }
            listing.instructions.push(listed);
        }
        intact().map(|()| listing)
    }
}

impl Listed {
    fn refer_to(&mut self, reference: Reference, named: Option<Named>) {
        let Some(Named { function, distance }) = named else { return };
        self.text += &if distance == 0 { format!(" <{function}>") } else { format!(" <{function}+{distance:#x}>") };
        if !matches!(reference, Reference::Data(_)) {
            self.callee = Some(function);
        }
    }
}

fn name_of(reference: Reference, module: &Module, elf: &Elf, got: &mut Option<Got>) -> Option<Named> {
    match reference {
        Reference::Through(slot) | Reference::Data(slot) if elf.is_in_got(slot) => {
            match got.get_or_insert_with(|| Got::read(elf)).pointee(elf, slot)? {
                Pointee::Symbol(name) => Some(Named { function: demangle(&name), distance: 0 }),
                // The slot of a thread's variable holds an offset, which may look like an address in a function.
                Pointee::Address(address) => function_around(module, address).filter(|named| named.distance == 0),
            }
        }
        Reference::Through(_) => None,
        Reference::Jump(address) | Reference::Call(address) | Reference::Data(address) => {
            function_around(module, address)
        }
    }
}

fn function_around(module: &Module, address: u64) -> Option<Named> {
    let named = |function, start| Named { function, distance: address.wrapping_sub(start) };
    match module.stub(address) {
        Some(stub) => Some(named(format!("{}@plt", demangle(&stub.name)).into(), stub.start)),
        None => module.function(address).map(|function| named(demangle(&function.name), function.start)),
    }
}

fn no_code(module: &Module, reason: &str) -> Box<Doubt> {
    Doubt::new(Kind::NO_MACHINE_CODE).detail(format!("{}: {reason}", Printable(module.path()))).into()
}

fn lacking(module: &Module, lack: Lack) -> Box<Doubt> {
    let reason = match lack {
        Lack::Missing => "not found on this machine",
        Lack::Unreadable => "it may not be read, or is not an ELF file with code",
        Lack::OtherBuildId => "changed since the recording (the build id differs)",
        Lack::Unverified => "changed or copied since the recording, and there is no build id to compare",
        Lack::Overwritten => "overwritten since it ran",
    };
    no_code(module, reason).cure(Cure::Symfs).into()
}

impl fmt::Debug for Disassembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disassembler").finish_non_exhaustive()
    }
}
