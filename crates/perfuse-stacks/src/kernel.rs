//! The names of kernel functions, from kallsyms or `vmlinux`.

use crate::elf::{Elf, Function, Source, SymbolTable, build_id_in_notes};
use crate::find::{cache_home, hex, same_build_id, write_whole};
use crate::{Module, ModuleId, Tracker};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::ops::Range;
use std::sync::OnceLock;

pub(crate) const KERNEL_PATH: &[u8] = b"[kernel.kallsyms]";
/// kallsyms has no sizes. A function ends at the next symbol, or this far on if that is another module's or none.
const LAST_FUNCTION: u64 = 4096;

/// The build id of the kernel that is running, for the header of a recording.
pub fn running_kernel_build_id() -> Option<Vec<u8>> {
    build_id_in_notes(&fs::read("/sys/kernel/notes").ok()?, gimli::NativeEndian::default())
}

/// Whether a recording's kernel is the one that runs here. The release decides only where a build id cannot.
pub(crate) fn is_running(build_id: Option<&[u8]>, release: Option<&str>) -> bool {
    match (build_id, running_kernel_build_id()) {
        (Some(recorded), Some(running)) => same_build_id(recorded, &running),
        _ => fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|running| Some(running.trim()) == release),
    }
}

/// The kernel's symbols, at the addresses that they had in the recording.
#[derive(Default)]
pub(crate) struct KernelSymbols {
    core: OnceLock<Result<Core, &'static str>>,
    all: OnceLock<Option<Kallsyms>>,
}

struct Core {
    table: Table,
    /// Added to a recorded address, it gives the table's: the kernel moves at each boot.
    shift: u64,
}

enum Table {
    Running(Kallsyms),
    Saved(Kallsyms),
    Image(Box<Elf>, SymbolTable),
}

impl KernelSymbols {
    pub(crate) fn function(&self, tracker: &Tracker, module: &Module, address: u64) -> Option<Function> {
        let is_core = module.id() == ModuleId::KERNEL;
        if !is_core && !module.name().starts_with('[') {
            return Some(Function { start: module.seen.start, name: module.path().to_vec() });
        }
        let Core { table, shift } = self.core.get_or_init(|| Core::find(tracker)).as_ref().ok()?;
        let here = address.wrapping_add(*shift);
        // Modules and BPF programs move apart from the kernel, so only this boot's addresses are theirs.
        let in_module = |all: &Kallsyms| {
            let (function, owner) = all.function(here).filter(|_| *shift == 0)?;
            (is_core || owner == module.name().as_bytes()).then_some(function)
        };
        let in_core =
            |all: &Kallsyms| all.function(here).filter(|(_, owner)| is_core && owner.is_empty()).map(|found| found.0);
        let function = match table {
            Table::Running(core) if core.covers(here) => in_core(core),
            Table::Running(_) => in_module(self.all.get_or_init(|| Kallsyms::parse(read_kallsyms()?)).as_ref()?),
            Table::Saved(all) => in_core(all).or_else(|| in_module(all)),
            Table::Image(elf, table) => table.function(elf, here).filter(|_| is_core),
        }?;
        Some(Function { start: function.start.wrapping_sub(*shift), ..function })
    }

    /// Why there are no names, if some were asked for.
    pub(crate) fn note(&self) -> Option<&'static str> {
        self.core.get()?.as_ref().err().copied()
    }
}

impl Core {
    fn find(tracker: &Tracker) -> Result<Self, &'static str> {
        const HIDDEN: &str = "kernel functions have no names, as /proc/kallsyms hides its addresses from this user; \
            run as root, or set the sysctls kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1";
        const OTHER: &str = "kernel functions have no names, as the recording was made on another kernel than this \
            one; put that kernel's vmlinux in the folder given to --symfs, or its kallsyms in perf's build-id cache";
        let (search, anchor, is_this_kernel) = (tracker.search(), tracker.kernel_anchor(), tracker.is_this_kernel());
        let id = tracker.module(ModuleId::KERNEL).build_id();
        let shifted = |table: Table| {
            let Some((symbol, recorded)) = anchor else { return Some(Self { table, shift: 0 }) };
            let own = match &table {
                Table::Running(symbols) | Table::Saved(symbols) => symbols.address_of(symbol)?,
                Table::Image(elf, _) if symbol == b"_stext" => elf.section(".text")?.address,
                Table::Image(elf, _) => elf.section(".head.text").or_else(|| elf.section(".text"))?.address,
            };
            Some(Self { table, shift: own.wrapping_sub(recorded) })
        };
        let running = || Some(Table::Running(running_core().filter(|_| is_this_kernel)?));
        let saved = || {
            let source = search.cached(id?, "kallsyms").iter().find_map(|path| Source::open(path))?;
            Some(Table::Saved(Kallsyms::parse(source.read(0, source.len())?)?))
        };
        let image = || {
            let elf = search.kernel_image(id.filter(|_| anchor.is_some())?)?;
            SymbolTable::full(&elf).map(|table| Table::Image(Box::new(elf), table))
        };
        (is_this_kernel.then(running).flatten().and_then(shifted))
            .or_else(|| saved().and_then(shifted))
            .or_else(|| image().and_then(shifted))
            .ok_or(if is_this_kernel { HIDDEN } else { OTHER })
    }
}

fn read_kallsyms() -> Option<Vec<u8>> {
    // The file states no size.
    let mut text = Vec::with_capacity(8 << 20);
    File::open("/proc/kallsyms").ok()?.read_to_end(&mut text).ok()?;
    Some(text)
}

/// The running kernel's own symbols, without its modules'. The kernel takes longer to print them than a short
/// recording takes in all, so a copy is kept. Its first lines tell whether it is of this boot, and whether this user
/// may see addresses at all.
fn running_core() -> Option<Kallsyms> {
    let mut head = [0; 2048];
    File::open("/proc/kallsyms").ok()?.read_exact(&mut head).ok()?;
    let is_hidden = |line: &[u8]| line.iter().take_while(|&&byte| byte != b' ').all(|&byte| byte == b'0');
    if head.split(|&byte| byte == b'\n').all(is_hidden) {
        return None;
    }
    let path = running_kernel_build_id().and_then(|id| Some(cache_home()?.join("perfuse/kallsyms").join(hex(&id))));
    let copy = path.as_ref().and_then(|path| fs::read(path).ok()).filter(|text| text.starts_with(&head));
    // Before Linux 6.15 the file began with per-CPU variables, whose addresses are the same in every boot.
    let is_current = |symbols: &Kallsyms| {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
        boot.is_some_and(|boot| symbols.text.ends_with(&boot))
    };
    copy.and_then(Kallsyms::parse).filter(is_current).or_else(|| {
        let mut text = read_kallsyms()?;
        let first_module = text.iter().position(|&byte| byte == b'\t').unwrap_or(text.len());
        text.truncate(text[..first_module].iter().rposition(|&byte| byte == b'\n')? + 1);
        text.extend(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
        if let Some(path) = &path {
            _ = write_whole(path, |file| file.write_all(&text));
        }
        Kallsyms::parse(text)
    })
}

/// Lines of `ADDRESS TYPE NAME`, followed by a tab and `[MODULE]` for a module's.
struct Kallsyms {
    text: Vec<u8>,
    /// Each symbol's address and the rest of its line, by address.
    symbols: Vec<(u64, Range<u32>)>,
}

impl Kallsyms {
    fn parse(text: Vec<u8>) -> Option<Self> {
        u32::try_from(text.len()).ok()?;
        let (mut symbols, mut start) = (Vec::new(), 0);
        let width = text.iter().position(|&byte| byte == b' ')?;
        for line in str::from_utf8(&text).ok()?.split('\n') {
            let address = line.get(..width).and_then(|digits| u64::from_str_radix(digits, 16).ok());
            if let Some(address) = address.filter(|&address| address != 0 && line.len() > width + 3) {
                symbols.push((address, (start + width + 1) as u32..(start + line.len()) as u32));
            }
            start += line.len() + 1;
        }
        symbols.sort_by_key(|symbol| symbol.0);
        (!symbols.is_empty()).then_some(Self { text, symbols })
    }

    /// The type, name and module.
    fn fields(&self, index: usize) -> (u8, &[u8], &[u8]) {
        let Range { start, end } = self.symbols[index].1;
        let line = &self.text[start as usize..end as usize];
        let mut fields = line[2..].split(|&byte| byte == b'\t');
        (line[0], fields.next().unwrap_or_default(), fields.next().unwrap_or_default())
    }

    fn address_of(&self, name: &[u8]) -> Option<u64> {
        (0..self.symbols.len()).find(|&index| self.fields(index).1 == name).map(|index| self.symbols[index].0)
    }

    fn covers(&self, address: u64) -> bool {
        self.function(address).is_some()
    }

    /// With the module that it belongs to.
    fn function(&self, address: u64) -> Option<(Function, &[u8])> {
        let next = self.symbols.partition_point(|symbol| symbol.0 <= address);
        let start = self.symbols[..next].last()?.0;
        let aliases =
            (0..next).rev().take_while(|&index| self.symbols[index].0 == start).map(|index| self.fields(index));
        let is_marker = |name: &[u8]| matches!(name, b"_etext" | b"_einittext") || name.starts_with(b"$");
        let code = aliases.filter(|&(kind, name, _)| b"tTwW".contains(&kind) && !is_marker(name));
        let underscores = |name: &[u8]| name.iter().take_while(|&&byte| byte == b'_').count();
        let (_, name, owner) =
            code.min_by_key(|&(kind, name, _)| (kind | 0x20 == b'w', kind != b'T', underscores(name)))?;
        let is_bounded =
            self.symbols.get(next).is_some_and(|after| self.fields(next).2 == owner && after.0 - start < 1 << 20);
        (is_bounded || address - start < LAST_FUNCTION).then(|| (Function { start, name: name.to_vec() }, owner))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_ends_at_the_next_symbol_and_nothing_follows_the_last() {
        let text = "c0001000 T _text\nc0001000 T startup\nc0001040 t helper\nc0002000 T _etext\nc0003000 D data\n\
            bf000100 t probe\t[nic]\nbf000000 t send\t[nic]\n";
        let symbols = Kallsyms::parse(text.into()).unwrap();
        let name = |address| symbols.function(address).map(|(function, owner)| [&function.name[..], owner].concat());
        assert_eq!(name(0xc000_103f).unwrap(), b"startup");
        assert_eq!(name(0xc000_1fff).unwrap(), b"helper");
        assert_eq!(name(0xbf00_00ff).unwrap(), b"send[nic]");
        assert_eq!([0x10, 0xbf10_0000, 0xc000_2000, 0xc000_3001].map(name), [None, None, None, None]);
        assert_eq!(symbols.address_of(b"_text"), Some(0xc000_1000));
        assert!(Kallsyms::parse(b"00000000 T _text\n00000000 t helper\n".into()).is_none());
    }
}
