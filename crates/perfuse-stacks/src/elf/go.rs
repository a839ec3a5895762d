//! The function table of the Go runtime (1.18 and later). Stripping leaves it in place, and it alone tells which
//! functions are the outermost of a stack and which switch stacks.

use super::{Elf, FunctionSymbol};
use gimli::{EndianSlice, Endianity, Reader, RunTimeEndian};

pub(crate) struct GoTable {
    bytes: Vec<u8>,
    endian: RunTimeEndian,
    /// The unit in which the tables advance through code.
    quantum: u64,
    text: u64,
    count: usize,
    names: usize,
    units: usize,
    files: usize,
    values: usize,
    functions: usize,
    /// Where a function's flags are in its record.
    flags: usize,
}

/// One function of a [`GoTable`], at one address.
pub(crate) struct GoFunction<'a> {
    table: &'a GoTable,
    record: usize,
    start: u64,
    size: u64,
    address: u64,
}

impl GoTable {
    pub(crate) fn read(elf: &Elf) -> Option<Self> {
        let bytes = elf.read(elf.section(".gopclntab").or_else(|| elf.section(".data.rel.ro.gopclntab"))?)?;
        let flags = match elf.endian.read_u32(bytes.get(..8)?) {
            0xffff_fff0 => 37,
            0xffff_fff1 => 41,
            _ => return None,
        };
        let word = |index: usize| elf.word(bytes.get(8 + index * elf.word_size()..)?);
        let size = |index| usize::try_from(word(index)?).ok().filter(|&size| size <= bytes.len());
        // Newer linkers leave the start of the code out. It is the start of `.text` unless a C linker made the file,
        // and then the entry point is not one of Go's.
        let stated = word(2).filter(|&text| text != 0);
        let table = Self {
            endian: elf.endian,
            quantum: bytes[6].into(),
            text: stated.or_else(|| Some(elf.section(".text")?.address))?,
            count: size(0)?,
            names: size(3)?,
            units: size(4)?,
            files: size(5)?,
            values: size(6)?,
            functions: size(7)?,
            flags,
            bytes,
        };
        let begins_in_go =
            || table.at(elf.entry).is_some_and(|f| f.start == elf.entry && f.name().starts_with(b"_rt0_"));
        (stated.is_some() || begins_in_go()).then_some(table)
    }

    fn u32(&self, base: usize, index: usize) -> Option<usize> {
        Some(self.endian.read_u32(self.bytes.get(base..)?.get(index.checked_mul(4)?..)?.get(..4)?) as usize)
    }

    fn string(&self, base: usize, offset: usize) -> Option<&[u8]> {
        self.bytes.get(base..)?.get(offset..)?.split(|&byte| byte == 0).next()
    }

    pub(crate) fn at(&self, address: u64) -> Option<GoFunction<'_>> {
        let offset = usize::try_from(address.checked_sub(self.text)?).ok()?;
        let start = |index: usize| self.u32(self.functions, 2 * index);
        let (mut low, mut high) = (0, self.count);
        if offset < start(low)? || offset >= start(high)? {
            return None;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if start(middle)? <= offset { &mut low } else { &mut high }) = middle;
        }
        let record = self.functions.checked_add(self.u32(self.functions, 2 * low + 1)?)?;
        Some(GoFunction {
            table: self,
            record,
            start: self.text.checked_add(start(low)? as u64).filter(|&start| start <= address)?,
            size: start(high)?.checked_sub(start(low)?)? as u64,
            address,
        })
    }
}

impl GoFunction<'_> {
    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    pub(crate) fn name(&self) -> &[u8] {
        self.table.u32(self.record, 1).and_then(|at| self.table.string(self.table.names, at)).unwrap_or_default()
    }

    /// `None` in the padding after the function.
    pub(crate) fn function(&self) -> Option<FunctionSymbol> {
        self.frame_size().map(|_| FunctionSymbol::new(self.start, self.size, self.name().to_vec()))
    }

    fn has_flag(&self, flag: u8) -> bool {
        let flags = self.table.bytes.get(self.record..).and_then(|record| record.get(self.table.flags));
        flags.is_some_and(|flags| flags & flag != 0)
    }

    /// The scheduler, which `mcall` enters, runs on a stack of its own and returns to no caller.
    pub(crate) fn is_outermost(&self) -> bool {
        self.has_flag(1) || self.name() == b"runtime.mcall"
    }

    /// It goes over to the scheduler's stack on behalf of the goroutine that called it.
    pub(crate) fn grows_stack(&self) -> bool {
        self.name() == b"runtime.morestack"
    }

    /// It parts the thread from a goroutine that is preempted, and goes on to schedule others.
    pub(crate) fn leaves_goroutine(&self) -> bool {
        matches!(self.name(), b"runtime.goschedImpl" | b"runtime.preemptPark")
    }

    pub(crate) fn switches_stack(&self) -> bool {
        self.has_flag(2)
    }

    /// How far the stack pointer has moved since the function's entry.
    pub(crate) fn frame_size(&self) -> Option<i32> {
        self.value(4)
    }

    pub(crate) fn file_and_line(&self) -> Option<(&[u8], u32)> {
        let table = self.table;
        let index = table.u32(self.record, 8)?.checked_add(usize::try_from(self.value(5)?).ok()?)?;
        Some((table.string(table.files, table.u32(table.units, index)?)?, u32::try_from(self.value(6)?).ok()?))
    }

    /// Runs one of the function's tables: pairs of a zigzag change of value and the length of code that it holds for.
    fn value(&self, field: usize) -> Option<i32> {
        let table = self.table;
        let at = table.u32(self.record, field).filter(|&at| at != 0)?;
        let mut pairs = EndianSlice::new(table.bytes.get(table.values..)?.get(at..)?, table.endian);
        let (mut value, mut end) = (-1_i32, self.start);
        while end <= self.address {
            let change = pairs.read_uleb128_u32().ok().filter(|&change| change != 0 || end == self.start)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.checked_add(u64::from(pairs.read_uleb128_u32().ok()?) * table.quantum)?;
        }
        Some(value)
    }
}
