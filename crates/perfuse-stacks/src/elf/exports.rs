//! Dynamic symbols by name, which is how a language's runtime shows where its state is.

use super::{Elf, Section};
use object::read::elf::Sym;
use object::{Endianness, Pod, elf};

/// A symbol, of code or of data, that a program or library offers to others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Export {
    /// Its name, without a version.
    pub name: String,
    /// The address that the linker gave it.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl Elf {
    /// The dynamic symbols that are defined here and whose names start with `prefix`.
    pub(crate) fn exports(&self, prefix: &str) -> Option<Vec<Export>> {
        let section = self.sections.iter().find(|section| section.kind == elf::SHT_DYNSYM)?;
        let names = self.read(self.sections.get(section.link)?)?;
        // Nearly every file is asked in vain, and this is quicker than its symbols.
        memchr::memmem::find(&names, prefix.as_bytes())?;
        if self.is_64 {
            self.exports_as::<elf::Sym64<Endianness>>(section, &names, prefix)
        } else {
            self.exports_as::<elf::Sym32<Endianness>>(section, &names, prefix)
        }
    }

    fn exports_as<S: Sym<Endian = Endianness> + Pod>(
        &self,
        section: &Section,
        names: &[u8],
        prefix: &str,
    ) -> Option<Vec<Export>> {
        let endian = if self.endian == gimli::RunTimeEndian::Big { Endianness::Big } else { Endianness::Little };
        let bytes = self.read(section)?;
        let symbols = object::slice_from_all_bytes::<S>(&bytes).ok()?;
        let export = |symbol: &S| {
            let rest =
                names.get(symbol.st_name(endian) as usize..).filter(|rest| rest.starts_with(prefix.as_bytes()))?;
            let name = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?;
            Some(Export {
                name: name.into(),
                address: symbol.st_value(endian).into(),
                size: symbol.st_size(endian).into(),
            })
        };
        Some(symbols.iter().filter(|symbol| !symbol.is_undefined(endian)).filter_map(export).collect())
    }
}
