//! The fields that few recordings have: of memory accesses, registers and branches.

use super::fields::Fields;
use super::frames::file_of;
use perfuse_data::Header;
use perfuse_profile::{Location, ResolvedSample};
use perfuse_records::{Branch, Printable, Registers, Sample};
use perfuse_sys::Arch;
use std::io::{self, Write};

/// perf's words for the kinds of branch, by their codes.
const BRANCH_KINDS: [&str; 18] = [
    "",
    "COND",
    "UNCOND",
    "IND",
    "CALL",
    "IND_CALL",
    "RET",
    "SYSCALL",
    "SYSRET",
    "COND_CALL",
    "COND_RET",
    "ERET",
    "IRQ",
    "SERROR",
    "NO_TX",
    "FAULT_ALGN",
    "FAULT_DATA",
    "FAULT_INST",
];

/// Those that [`before_code`] prints.
pub(super) const BEFORE_CODE: Fields =
    Fields::ADDR.union(Fields::DATA_SRC).union(Fields::WEIGHT).union(Fields::INS_LAT).union(Fields::RETIRE_LAT);
/// Those that [`after_code`] prints.
pub(super) const AFTER_CODE: Fields = (Fields::IREGS.union(Fields::UREGS).union(Fields::BRANCHES))
    .union(Fields::PHYS_ADDR.union(Fields::DATA_PAGE_SIZE).union(Fields::CODE_PAGE_SIZE));

pub(super) fn before_code(fields: Fields, record: &Sample<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    let wanted = |field, value: Option<u64>| fields.contains(field).then(|| value.unwrap_or(0));
    let source = record.data_source().map(|source| source.bits());
    for word in [wanted(Fields::ADDR, record.address()), wanted(Fields::DATA_SRC, source)].into_iter().flatten() {
        write!(out, "{word:16x}")?;
    }
    let weight = record.weight();
    let weights = [
        wanted(Fields::WEIGHT, weight.map(|weight| weight.value())),
        wanted(Fields::INS_LAT, weight.and_then(|weight| weight.second()).map(u64::from)),
        wanted(Fields::RETIRE_LAT, weight.and_then(|weight| weight.third()).map(u64::from)),
    ];
    weights.into_iter().flatten().try_for_each(|weight| write!(out, "{weight:16}"))
}

pub(super) fn after_code(
    fields: Fields,
    header: &Header,
    sample: &ResolvedSample<'_>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let record = sample.record();
    for (field, values) in [(Fields::IREGS, record.interrupt_registers()), (Fields::UREGS, record.user_registers())] {
        if let Some(values) = values.filter(|_| fields.contains(field)) {
            registers(&values, header.architecture(), out)?;
        }
    }
    if let Some(branches) = record.branches().filter(|_| fields.intersects(Fields::BRANCHES)) {
        for (taken, ends) in branches.iter().zip(sample.branch_ends()) {
            branch(fields, header, &taken, ends, out)?;
        }
    }
    if let Some(address) = record.physical_address().filter(|_| fields.contains(Fields::PHYS_ADDR)) {
        write!(out, "{address:16x}")?;
    }
    let sizes = [(Fields::DATA_PAGE_SIZE, record.data_page_size()), (Fields::CODE_PAGE_SIZE, record.code_page_size())];
    for (_, bytes) in sizes.into_iter().filter(|&(field, _)| fields.contains(field)) {
        match bytes.unwrap_or(0) {
            0 => write!(out, " N/A")?,
            bytes => {
                let unit = (bytes.ilog2() / 10).min(3);
                write!(out, " {}{}", bytes >> (10 * unit), ["B", "K", "M", "G"][unit as usize])?;
            }
        }
    }
    Ok(())
}

fn registers(values: &Registers<'_>, arch: Option<Arch>, out: &mut Vec<u8>) -> io::Result<()> {
    write!(out, " ABI:{} ", u64::from(values.abi()))?;
    let Some(arch) = arch else { return values.iter().try_for_each(|(at, value)| write!(out, "{at:>5}:{value:#x} ")) };
    let is_x86 = matches!(arch.machine(), "x86_64" | "i386" | "i686");
    for (name, value) in values.named(arch) {
        let name = if is_x86 { name.to_ascii_uppercase() } else { name.into() };
        write!(out, "{name:>5}:{value:#x} ")?;
    }
    Ok(())
}

fn branch(
    fields: Fields,
    header: &Header,
    branch: &Branch,
    ends: [Location<'_>; 2],
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let by_name = fields.contains(Fields::BRSTACKSYM) && !fields.contains(Fields::BRSTACK);
    if !by_name {
        out.push(b' ');
    }
    for (address, location) in [branch.from(), branch.to()].into_iter().zip(ends) {
        if by_name {
            match location.frames().last().filter(|frame| frame.is_named()).zip(location.symbol_offset()) {
                Some((frame, offset)) => write!(out, "{}+{offset:#x}", Printable(frame.name()))?,
                None => write!(out, "[unknown]")?,
            }
        } else if fields.contains(Fields::BRSTACK) || location.module().is_kernel() {
            write!(out, "{address:#x}")?;
        } else {
            write!(out, "{:#x}", location.offset())?;
        }
        if fields.contains(Fields::DSO) {
            write!(out, "({})", Printable(file_of(header, location)))?;
        }
        out.push(b'/');
    }
    let mark = |is_so, letter| if is_so { letter } else { '-' };
    write!(
        out,
        "{}/{}/{}/{}/{} ",
        if branch.is_predicted() { 'P' } else { mark(branch.is_mispredicted(), 'M') },
        mark(branch.is_in_transaction(), 'X'),
        mark(branch.is_abort(), 'A'),
        branch.cycles().unwrap_or(0),
        BRANCH_KINDS.get(usize::from(u8::from(branch.kind()))).unwrap_or(&"ARCH"),
    )
}
