//! Encodes samples, made up or changed.

use perfuse_sys::*;

use super::{WEIGHTS, branch};
use crate::encode::Encoder;
use crate::*;

/// The fields of a sample that is to be encoded.
///
/// [`encode`](Self::encode) writes just the fields that its layout has. One that was not set comes from the sample that
/// the builder was made [`from`](Self::from), or else is zero or empty. So this replaces a stack dump by a call chain:
///
/// ```
/// # use perfuse_records::*;
/// fn rewrite(sample: Sample<'_>, unwound: &[u64], without_dump: &Layout, out: &mut Vec<u8>) -> Result<(), Error> {
///     SampleBuilder::from(sample).callchain(unwound).encode(without_dump, out)
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
#[doc(hidden)]
pub struct SampleBuilder<'a> {
    base: Option<Sample<'a>>,
    misc: u16,
    thread: Option<(u32, u32)>,
    ip: Option<u64>,
    time: Option<u64>,
    address: Option<u64>,
    id: Option<u64>,
    stream_id: Option<u64>,
    cpu: Option<u32>,
    period: Option<u64>,
    counts: Option<Counts<'a>>,
    callchain: Option<&'a [u64]>,
    raw: Option<&'a [u8]>,
    branches: Option<&'a [Branch]>,
    user_registers: Option<(RegisterAbi, &'a [u64])>,
    user_stack: Option<&'a [u8]>,
    weight: Option<u64>,
    data_source: Option<u64>,
    transaction: Option<u64>,
    interrupt_registers: Option<(RegisterAbi, &'a [u64])>,
    physical_address: Option<u64>,
    cgroup: Option<u64>,
    data_page_size: Option<u64>,
    code_page_size: Option<u64>,
    aux: Option<&'a [u8]>,
}

impl<'a> From<Sample<'a>> for SampleBuilder<'a> {
    #[inline]
    fn from(sample: Sample<'a>) -> Self {
        Self { base: Some(sample), misc: sample.record().misc(), ..Self::default() }
    }
}

macro_rules! setters {
    ($($field:ident: $kind:ty,)*) => {$(
        #[doc = concat!("Sets [`Sample::", stringify!($field), "`].")]
        #[inline]
        pub fn $field(mut self, $field: $kind) -> Self {
            self.$field = Some($field);
            self
        }
    )*};
}

impl<'a> SampleBuilder<'a> {
    /// A sample with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        ip: u64, time: u64, address: u64, id: u64, stream_id: u64, cpu: u32, period: u64, counts: Counts<'a>,
        callchain: &'a [u64], raw: &'a [u8], branches: &'a [Branch], user_stack: &'a [u8], weight: u64,
        data_source: u64, transaction: u64, physical_address: u64, cgroup: u64, data_page_size: u64,
        code_page_size: u64, aux: &'a [u8],
    }

    /// Sets the process and the thread.
    #[inline]
    pub fn thread(mut self, pid: u32, tid: u32) -> Self {
        self.thread = Some((pid, tid));
        self
    }

    /// Sets the privilege level.
    #[inline]
    pub fn cpu_mode(self, mode: CpuMode) -> Self {
        self.misc(self.misc & !7 | mode as u16)
    }

    /// Sets the header's whole `misc` field, of which the privilege level is a part.
    #[inline]
    pub fn misc(mut self, misc: u16) -> Self {
        self.misc = misc;
        self
    }

    /// Sets the user registers: one value for each bit of the layout's mask.
    pub fn user_registers(mut self, abi: RegisterAbi, values: &'a [u64]) -> Self {
        self.user_registers = Some((abi, values));
        self
    }

    /// Sets the registers at the interrupt: one value for each bit of the layout's mask.
    pub fn interrupt_registers(mut self, abi: RegisterAbi, values: &'a [u64]) -> Self {
        self.interrupt_registers = Some((abi, values));
        self
    }

    /// Appends the sample to `out`.
    ///
    /// # Errors
    /// If the record would pass 65535 bytes, or the registers or counts do not suit the layout. `out` is then as it was.
    pub fn encode(&self, layout: &Layout, out: &mut Vec<u8>) -> Result<(), Error> {
        Encoder::record(out, layout.order, |to| self.body(layout, to).map(|()| (RecordType::SAMPLE, self.misc)))
    }

    fn body(&self, layout: &Layout, to: &mut Encoder<'_>) -> Result<(), Error> {
        let base = self.base.as_ref();
        macro_rules! field {
            ($field:ident) => {
                self.$field.or_else(|| base?.$field()).unwrap_or_default()
            };
        }
        macro_rules! words {
            ($($bit:ident => $value:expr,)*) => {$(
                if layout.has($bit) {
                    to.u64($value);
                }
            )*};
        }
        words! { PERF_SAMPLE_IDENTIFIER => field!(id), PERF_SAMPLE_IP => field!(ip), }
        if layout.has(PERF_SAMPLE_TID) {
            let (pid, tid) = self.thread.or_else(|| base?.pid().zip(base?.tid())).unwrap_or_default();
            to.pair(pid, tid);
        }
        words! {
            PERF_SAMPLE_TIME => field!(time),
            PERF_SAMPLE_ADDR => field!(address),
            PERF_SAMPLE_ID => field!(id),
            PERF_SAMPLE_STREAM_ID => field!(stream_id),
        }
        if layout.has(PERF_SAMPLE_CPU) {
            to.pair(field!(cpu), 0);
        }
        words! { PERF_SAMPLE_PERIOD => field!(period), }
        if layout.has(PERF_SAMPLE_READ) {
            self.counts.or_else(|| base?.counts()).unwrap_or(Counts::zero()).encode(layout.read_format, to)?;
        }
        if layout.has(PERF_SAMPLE_CALLCHAIN) {
            self.encode_callchain(to);
        }
        if layout.has(PERF_SAMPLE_RAW) {
            let raw = field!(raw);
            to.u32(((raw.len() + 4).next_multiple_of(8) - 4) as u32);
            to.bytes(raw);
            to.pad();
        }
        if layout.has(PERF_SAMPLE_BRANCH_STACK) {
            match (self.branches, base.and_then(Sample::branches)) {
                (None, Some(old)) => branch::encode(&old.iter().collect::<Vec<_>>(), old.hardware_index(), layout, to),
                (given, _) => branch::encode(given.unwrap_or_default(), None, layout, to),
            }
        }
        if layout.has(PERF_SAMPLE_REGS_USER) {
            registers(self.user_registers, base.and_then(Sample::user_registers), layout.user_registers, to)?;
        }
        if layout.has(PERF_SAMPLE_STACK_USER) {
            let stack = field!(user_stack);
            // The spare room is kept, as it shows that the dump was not cut.
            let room = base.filter(|_| self.user_stack.is_none()).and_then(Sample::user_stack_capacity);
            padded(stack, room.unwrap_or(stack.len()), to);
            to.u64_if(room.unwrap_or(stack.len()) != 0, stack.len() as u64);
        }
        words! {
            WEIGHTS => self.weight.or_else(|| base?.weight().map(|old| {
                if layout.has(PERF_SAMPLE_WEIGHT_STRUCT) == old.split { old.word } else { old.value().min(0xffff_ffff) }
            })).unwrap_or(0),
            PERF_SAMPLE_DATA_SRC => self.data_source.or_else(|| Some(base?.data_source()?.bits())).unwrap_or(0),
            PERF_SAMPLE_TRANSACTION => self.transaction.or_else(|| Some(base?.transaction()?.bits())).unwrap_or(0),
        }
        if layout.has(PERF_SAMPLE_REGS_INTR) {
            let old = base.and_then(Sample::interrupt_registers);
            registers(self.interrupt_registers, old, layout.interrupt_registers, to)?;
        }
        words! {
            PERF_SAMPLE_PHYS_ADDR => field!(physical_address),
            PERF_SAMPLE_CGROUP => field!(cgroup),
            PERF_SAMPLE_DATA_PAGE_SIZE => field!(data_page_size),
            PERF_SAMPLE_CODE_PAGE_SIZE => field!(code_page_size),
        }
        if layout.has(PERF_SAMPLE_AUX) {
            let aux = field!(aux);
            padded(aux, aux.len(), to);
        }
        Ok(())
    }

    fn encode_callchain(&self, to: &mut Encoder<'_>) {
        if let Some(chain) = self.callchain {
            to.u64(chain.len() as u64);
            chain.iter().for_each(|&entry| to.u64(entry));
        } else {
            let chain = self.base.and_then(|base| base.callchain()).map(|chain| chain.words()).unwrap_or_default();
            to.u64(chain.len() as u64);
            to.words(chain);
        }
    }
}

/// Writes a size of `room` rounded up to whole words, and that many bytes, of which `data` are the first.
fn padded(data: &[u8], room: usize, to: &mut Encoder<'_>) {
    to.u64(room.next_multiple_of(8) as u64);
    to.bytes(data);
    to.pad();
    (data.len().div_ceil(8)..room.div_ceil(8)).for_each(|_| to.u64(0));
}

fn registers(
    given: Option<(RegisterAbi, &[u64])>,
    old: Option<Registers<'_>>,
    mask: u64,
    to: &mut Encoder<'_>,
) -> Result<(), Error> {
    match (given, old) {
        (Some((abi @ (RegisterAbi::Bits32 | RegisterAbi::Bits64), values)), _)
            if values.len() == mask.count_ones() as usize =>
        {
            to.u64(abi.into());
            values.iter().for_each(|&value| to.u64(value));
        }
        (Some(_), _) => return Err(Error::Unrepresentable("registers, as it calls for others")),
        (None, Some(old)) => old.encode(mask, to)?,
        (None, None) => to.u64(0),
    }
    Ok(())
}
