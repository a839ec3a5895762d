//! The kernel's list of its symbols.

use crate::elf::FunctionSymbol;
use std::ops::Range;

/// kallsyms has no sizes. A function ends at the next symbol, or this far on if that is another module's or none.
const LAST_FUNCTION: u64 = 4096;

/// Lines of `ADDRESS TYPE NAME`, followed by a tab and `[MODULE]` for a module's.
pub(crate) struct Kallsyms {
    text: Vec<u8>,
    /// Each symbol's address and the rest of its line, by address.
    symbols: Vec<(u64, Range<u32>)>,
}

impl Kallsyms {
    pub(crate) fn parse(text: Vec<u8>) -> Option<Self> {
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

    pub(crate) fn address_of(&self, name: &[u8]) -> Option<u64> {
        (0..self.symbols.len()).find(|&index| self.fields(index).1 == name).map(|index| self.symbols[index].0)
    }

    pub(crate) fn covers(&self, address: u64) -> bool {
        self.function(address).is_some()
    }

    /// With the module that it belongs to.
    pub(crate) fn function(&self, address: u64) -> Option<(FunctionSymbol, &[u8])> {
        let next = self.symbols.partition_point(|symbol| symbol.0 <= address);
        let start = self.symbols[..next].last()?.0;
        let aliases =
            (0..next).rev().take_while(|&index| self.symbols[index].0 == start).map(|index| self.fields(index));
        let is_marker = |name: &[u8]| matches!(name, b"_etext" | b"_einittext") || name.starts_with(b"$");
        let code = aliases.filter(|&(kind, name, _)| b"tTwW".contains(&kind) && !is_marker(name));
        let underscores = |name: &[u8]| name.iter().take_while(|&&byte| byte == b'_').count();
        let (_, name, owner) =
            code.min_by_key(|&(kind, name, _)| (kind | 0x20 == b'w', kind != b'T', underscores(name)))?;
        let distance = self.symbols.get(next).filter(|_| self.fields(next).2 == owner).map(|after| after.0 - start);
        let size = distance.filter(|&distance| distance < 1 << 20).unwrap_or(LAST_FUNCTION);
        (address - start < size).then(|| (FunctionSymbol::new(start, size, name.to_vec()), owner))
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
