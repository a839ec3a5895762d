//! Sampled registers.

use perfuse_sys::Arch;

use crate::bytes::Cursor;
use crate::encode::Encoder;
use crate::{Error, Words};

/// The bit of the ABI word that says that vector registers follow the others.
const SIMD: u64 = 4;

codes! {
    /// The word size of the code whose registers were sampled.
    RegisterAbi(u64) {
        /// 32 bits, perhaps on a 64-bit kernel.
        Bits32 = 1,
        /// 64 bits.
        Bits64 = 2,
    }
}

/// The values of the registers that an event asks for, numbered as in the architecture's `asm/perf_regs.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers<'a> {
    abi: u64,
    mask: u64,
    values: Words<'a>,
    /// Four sizes and then the data, or nothing.
    simd: Words<'a>,
}

impl<'a> Registers<'a> {
    /// The outer `None` means too few bytes; the inner, a sample without registers.
    pub(crate) fn take(at: &mut Cursor<'a>, mask: u64) -> Option<Option<Self>> {
        let abi = at.u64()?;
        if abi == 0 {
            return Some(None);
        }
        let values = at.words(mask.count_ones().into())?;
        let mut simd = Words::default();
        if abi & SIMD != 0 {
            let mut sizes = *at;
            let vectors = sizes.u64()?.checked_mul(sizes.u64()?)?;
            let predicates = sizes.u64()?.checked_mul(sizes.u64()?)?;
            simd = at.words(vectors.checked_add(predicates)?.checked_add(4)?)?;
        }
        Some(Some(Self { abi, mask, values, simd }))
    }

    /// The word size of the sampled code.
    pub fn abi(&self) -> RegisterAbi {
        (self.abi & !SIMD).into()
    }

    /// One bit for each register that was sampled.
    pub fn mask(&self) -> u64 {
        self.mask
    }

    /// The register with this number.
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }

    /// The register that has this name on `arch`, such as `sp` or `x29`.
    pub fn by_name(&self, arch: Arch, name: &str) -> Option<u64> {
        self.get(arch.register_number(name)?)
    }

    /// The number and value of each register.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + Clone + use<'a> {
        let mask = self.mask;
        (0..64).filter(move |number| mask >> number & 1 != 0).zip(self.values.iter())
    }

    /// The name on `arch` and the value of each register that has a name there.
    pub fn named(&self, arch: Arch) -> impl Iterator<Item = (&'static str, u64)> + Clone + use<'a> {
        self.iter().filter_map(move |(number, value)| Some((arch.register_name(number)?, value)))
    }

    /// The words of each sampled vector register, lowest number first.
    pub fn vectors(&self) -> impl Iterator<Item = Words<'a>> + Clone + use<'a> {
        self.simd_part(0, 4)
    }

    /// The words of each sampled predicate register, lowest number first.
    pub fn predicates(&self) -> impl Iterator<Item = Words<'a>> + Clone + use<'a> {
        self.simd_part(2, 4 + self.vectors().map(|vector| vector.len()).sum::<usize>())
    }

    fn simd_part(&self, sizes: usize, start: usize) -> impl Iterator<Item = Words<'a>> + Clone + use<'a> {
        let simd = self.simd;
        let (count, width) = (simd.get(sizes).unwrap_or(0), simd.get(sizes + 1).unwrap_or(0));
        // Their product was checked against the record's size, which bounds neither if the other is 0.
        let count = if width == 0 { 0 } else { count as usize };
        (0..count).map(move |index| simd.part(start + index * width as usize, width as usize))
    }

    pub(crate) fn encode(&self, mask: u64, to: &mut Encoder<'_>) -> Result<(), Error> {
        if mask & !self.mask != 0 {
            return Err(Error::Unrepresentable("registers, as it calls for others"));
        }
        to.u64(self.abi);
        self.iter().for_each(|(number, value)| to.u64_if(mask >> number & 1 != 0, value));
        to.words(self.simd);
        Ok(())
    }
}
