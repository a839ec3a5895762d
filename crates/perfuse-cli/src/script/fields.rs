//! What `-F` selects, with the meaning that it has in perf.

use crate::failure::Failure;
use perfuse_data::Event;
use perfuse_sys::*;

bitflags::bitflags! {
    /// The parts of a sample's text, under perf's names.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Fields: u32 {
        const COMM = 1;
        const PID = 1 << 1;
        const TID = 1 << 2;
        const CPU = 1 << 3;
        const MISC = 1 << 4;
        const TOD = 1 << 5;
        const TIME = 1 << 6;
        const PERIOD = 1 << 7;
        const EVENT = 1 << 8;
        const TRACE = 1 << 9;
        const ADDR = 1 << 10;
        const DATA_SRC = 1 << 11;
        const WEIGHT = 1 << 12;
        const INS_LAT = 1 << 13;
        const RETIRE_LAT = 1 << 14;
        const IP = 1 << 15;
        const SYM = 1 << 16;
        const SYMOFF = 1 << 17;
        const DSO = 1 << 18;
        const DSOFF = 1 << 19;
        const SRCLINE = 1 << 20;
        const IREGS = 1 << 21;
        const UREGS = 1 << 22;
        const BRSTACK = 1 << 23;
        const BRSTACKSYM = 1 << 24;
        const BRSTACKOFF = 1 << 25;
        const PHYS_ADDR = 1 << 26;
        const DATA_PAGE_SIZE = 1 << 27;
        const CODE_PAGE_SIZE = 1 << 28;
    }
}

/// perf's fields that come from decoding instructions or hardware traces, or from records that we skip.
const ONLY_IN_PERF: &str = "flags callindent insn insnlen disasm brstackinsn brstackinsnlen brstackdisasm brcntr synth \
    ipc metric srccode bpf-output machine_pid vcpu cgroup";

/// The fields that only a sample with one of these parts has.
const NEEDS: [(Fields, u64); 14] = [
    (Fields::PID.union(Fields::TID), PERF_SAMPLE_TID),
    (Fields::CPU, PERF_SAMPLE_CPU),
    (Fields::TIME.union(Fields::TOD), PERF_SAMPLE_TIME),
    (Fields::ADDR, PERF_SAMPLE_ADDR),
    (Fields::DATA_SRC, PERF_SAMPLE_DATA_SRC),
    (Fields::WEIGHT, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT),
    (Fields::INS_LAT.union(Fields::RETIRE_LAT), PERF_SAMPLE_WEIGHT_STRUCT),
    (Fields::IP, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN),
    (Fields::IREGS, PERF_SAMPLE_REGS_INTR),
    (Fields::UREGS, PERF_SAMPLE_REGS_USER),
    (Fields::BRANCHES, PERF_SAMPLE_BRANCH_STACK),
    (Fields::PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR),
    (Fields::DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE),
    (Fields::CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE),
];

impl Fields {
    const ORIGIN: Self = Self::COMM.union(Self::TID).union(Self::CPU).union(Self::TIME).union(Self::EVENT);
    const CODE: Self = Self::IP.union(Self::SYM).union(Self::SYMOFF).union(Self::DSO);
    pub(super) const BRANCHES: Self = Self::BRSTACK.union(Self::BRSTACKSYM).union(Self::BRSTACKOFF);

    fn parse(name: &str) -> Result<Self, String> {
        if ONLY_IN_PERF.split(' ').any(|known| known == name) {
            return Err(format!("the field {name} is not supported; use `perf script`, which reads our recordings"));
        }
        Self::from_name(&name.to_ascii_uppercase())
            .ok_or_else(|| format!("there is no field {name:?}; the fields are {}", Self::all().names()))
    }

    fn names(self) -> String {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect::<Vec<_>>().join(", ")
    }

    fn by_default(event: &Event, has_stack: bool) -> Self {
        let usual = Self::ORIGIN | Self::PERIOD | Self::CODE;
        match event.attr.type_ {
            PERF_TYPE_TRACEPOINT if has_stack => Self::ORIGIN | Self::TRACE | Self::CODE,
            PERF_TYPE_TRACEPOINT => Self::ORIGIN | Self::TRACE,
            PERF_TYPE_RAW => usual | Self::ADDR | Self::DATA_SRC | Self::WEIGHT,
            _ => usual,
        }
    }
}

/// One `-F`.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    /// The type of the events that it is for, if not for all.
    kind: Option<u32>,
    added: Fields,
    removed: Fields,
}

impl Choice {
    /// Parses `[TYPE:]FIELD,…`, where all the fields or none have a sign.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (kind, list) = match text.split_once(':') {
            None if text.is_empty() => return Err("name at least one field".into()),
            None => (None, text),
            Some(("hw", list)) => (Some(PERF_TYPE_HARDWARE), list),
            Some(("sw", list)) => (Some(PERF_TYPE_SOFTWARE), list),
            Some(("trace", list)) => (Some(PERF_TYPE_TRACEPOINT), list),
            Some(("raw", list)) => (Some(PERF_TYPE_RAW), list),
            Some(("break", list)) => (Some(PERF_TYPE_BREAKPOINT), list),
            Some(_) => return Err("the types of events are hw, sw, trace, raw and break".into()),
        };
        let is_edit = list.starts_with(['+', '-']);
        let mut choice =
            Self { kind, added: Fields::empty(), removed: if is_edit { Fields::empty() } else { Fields::all() } };
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if item.starts_with(['+', '-']) != is_edit {
                return Err("either list the fields, or put + or - before each".into());
            }
            match item.strip_prefix('-') {
                Some(name) => choice.removed |= Fields::parse(name)?,
                None => choice.added |= Fields::parse(item.trim_start_matches('+'))?,
            }
        }
        Ok(choice)
    }

    pub(super) fn adds(&self, fields: Fields) -> bool {
        self.added.intersects(fields)
    }
}

/// The fields of an event's samples. Those that it lacks are left out, unless they were asked for.
pub(super) fn of_event(event: &Event, has_stack: bool, choices: &[Choice]) -> Result<Fields, Failure> {
    let attr = &event.attr;
    let mut fields = Fields::by_default(event, has_stack);
    let mut asked = Fields::empty();
    for choice in choices.iter().filter(|choice| choice.kind.is_none_or(|kind| kind == attr.type_)) {
        fields = (fields - choice.removed) | choice.added;
        asked = (asked - choice.removed) | choice.added;
    }
    let lacking: Fields =
        NEEDS.iter().filter(|(_, part)| attr.sample_type & part == 0).map(|&(fields, _)| fields).collect();
    let takes_samples = (attr.type_, attr.config) != (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    if asked.intersects(lacking) && takes_samples {
        let names = (asked & lacking).names();
        return Err(Failure::usage(format!(
            "the samples of {} were recorded without {names}; leave that out of -F, or ask for it for one type of \
             event, as in -F hw:+addr",
            event.name
        )));
    }
    if asked.contains(Fields::SYMOFF) && !fields.contains(Fields::SYM) {
        return Err(Failure::usage("symoff is the offset from a symbol; add sym to -F"));
    }
    Ok(fields - lacking)
}
