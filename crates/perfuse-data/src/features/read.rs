//! Builds a header from feature sections and header records, in whatever order they come.

use std::collections::HashMap;

use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, CpuMode};
use perfuse_sys::PERF_TYPE_TRACEPOINT;

use super::*;
use crate::codec::{Input, text, until_nul};
use crate::{BuildId, ClockReference, Feature, Group, Header, additions, names};

/// A header in the making.
pub(crate) struct Draft {
    pub(crate) header: Header,
    /// Doubts about the file.
    doubts: Vec<Doubt>,
    /// Whether doubts and attachments have been read.
    pub(crate) has_annex: bool,
    /// The events' names in order, each with one of its event's ids.
    described: Vec<(String, Option<u64>)>,
    /// Names that override those, by id.
    pub(crate) renamed: HashMap<u64, String>,
    /// The names of the oldest files, by `config`.
    pub(crate) by_config: HashMap<u64, String>,
    /// simpleperf's names, by `type` and `config`.
    by_type: HashMap<(u32, u64), String>,
    /// Tracepoints by id, with their subsystems.
    formats: HashMap<u64, (String, Format)>,
}

impl Draft {
    pub(crate) fn new(byte_order: ByteOrder) -> Self {
        Self {
            header: Header { byte_order, ..Header::default() },
            doubts: Vec::new(),
            has_annex: false,
            described: Vec::new(),
            renamed: HashMap::new(),
            by_config: HashMap::new(),
            by_type: HashMap::new(),
            formats: HashMap::new(),
        }
    }

    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    pub(crate) fn feature(&mut self, number: u8, data: &[u8]) {
        // Recorders leave a section empty when they have nothing to say.
        if self.parse(number, &mut Input::new(data, self.header.byte_order)).is_none() && !data.is_empty() {
            self.doubt(Doubt::new(Kind::DAMAGED_HEADER).detail(format!("feature section {number} of the header")));
        }
    }

    fn parse(&mut self, number: u8, at: &mut Input<'_>) -> Option<()> {
        let header = &mut self.header;
        match number {
            TRACING_DATA => tracing::read(at.rest, &mut self.formats)?,
            BUILD_ID => {
                while !at.rest.is_empty() {
                    header.build_ids.push(build_id(at)?);
                }
            }
            HOSTNAME => header.hostname = Some(at.string()?),
            OS_RELEASE => header.os_release = Some(at.string()?),
            VERSION => header.tool_version = Some(at.string()?),
            ARCH => header.arch = Some(at.string()?),
            CPU_COUNT => {
                header.cpus_available = Some(at.u32()?);
                header.cpus_online = Some(at.u32()?);
            }
            CPU_DESCRIPTION => header.cpu_description = Some(at.string()?),
            CPU_ID => header.cpu_id = Some(at.string()?),
            TOTAL_MEMORY => header.total_memory = Some(at.u64()?.saturating_mul(1024)),
            COMMAND => header.command = at.list(Input::string)?,
            EVENT_NAMES => self.described = event_names(at)?,
            GROUPS => {
                header.groups = at.list(|at| {
                    Some(Group { name: at.string()?, leader: at.u32()? as usize, size: at.u32()? as usize })
                })?;
            }
            SAMPLE_TIMES => header.sample_times = Some(at.u64()?..=at.u64()?).filter(|times| *times != (0..=0)),
            CLOCK_REFERENCE => {
                at.u32().filter(|&version| version == 1)?;
                header.clock = Some(ClockReference { clock_id: at.u32()?, wall_time: at.u64()?, time: at.u64()? });
            }
            additions::ANNEX if at.rest.starts_with(additions::ANNEX_MAGIC) => self.annex(at.rest),
            _ => {
                if number == SIMPLEPERF_META {
                    self.simpleperf_names(*at);
                }
                let features = &mut self.header.features;
                features.retain(|feature| feature.number != number);
                features.push(Feature::new(number, at.rest.to_vec()));
            }
        }
        Some(())
    }

    /// Takes the doubts and the attachments of one of our files.
    pub(crate) fn annex(&mut self, data: &[u8]) {
        let mut at = Input::new(data.strip_prefix(additions::ANNEX_MAGIC).unwrap_or_default(), self.header.byte_order);
        self.has_annex = match at.u32() {
            Some(version @ 1..=additions::VERSION) => {
                additions::read_annex(&mut at, version, &mut self.header).is_some()
            }
            _ => false,
        };
        if !self.has_annex {
            self.doubt(Doubt::new(Kind::DAMAGED_HEADER).detail("the part of the header with the names and doubts"));
        }
    }

    /// Among simpleperf's keys and values, one has a line `name,type,config` for each event.
    fn simpleperf_names(&mut self, mut at: Input<'_>) {
        while let (Some(key), Some(value)) = (at.c_string(), at.c_string()) {
            if key == "event_type_info" {
                self.by_type.extend(value.lines().filter_map(|line| {
                    let mut parts = line.rsplitn(3, ',');
                    let (config, kind) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
                    Some(((kind, config), parts.next()?.to_owned()))
                }));
            }
        }
    }

    /// Takes one entry of the oldest table of names: a `config` and a name.
    pub(crate) fn event_type(&mut self, entry: &[u8]) {
        let mut at = Input::new(entry, self.header.byte_order);
        self.by_config.extend(at.u64().map(|config| (config, text(at.rest))));
    }

    /// Gives the events their names and formats.
    pub(crate) fn finish(mut self) -> (Header, Vec<Doubt>) {
        let by_id: HashMap<_, _> = self.described.iter().filter_map(|(name, id)| Some(((*id)?, name))).collect();
        let in_step = self.described.len() == self.header.events.len();
        // A file could have many events share one long format or name, and so make far more copies than it has bytes.
        let mut room = 64usize << 20;
        let mut afford = |size| room.checked_sub(size).map(|left| room = left).is_some();
        for (index, event) in self.header.events.iter_mut().enumerate() {
            let attr = &event.attr;
            let tracepoint = self.formats.get(&attr.config).filter(|_| attr.type_ == PERF_TYPE_TRACEPOINT);
            let tracepoint = tracepoint.filter(|(system, format)| afford(system.len() + 4 * format.text().len()));
            event.format = tracepoint.map(|(_, format)| format.clone());
            let mut given = |name: Option<&String>| name.filter(|name| !name.is_empty() && afford(name.len())).cloned();
            event.name = given(event.ids.iter().find_map(|id| self.renamed.get(id)))
                .or_else(|| given(event.ids.iter().find_map(|id| by_id.get(id).copied())))
                .or_else(|| given(self.described.get(index).filter(|_| in_step).map(|described| &described.0)))
                .or_else(|| tracepoint.map(|(system, format)| format!("{system}:{}", format.name())))
                .or_else(|| names::generic(attr))
                .or_else(|| given(self.by_type.get(&(attr.type_, attr.config))))
                .or_else(|| given(self.by_config.get(&attr.config)))
                .unwrap_or_else(|| names::numeric(attr));
        }
        let events = self.header.events.len();
        self.header.groups.retain(|group| group.leader.checked_add(group.size).is_some_and(|end| end <= events));
        (self.header, self.doubts)
    }
}

fn event_names(at: &mut Input<'_>) -> Option<Vec<(String, Option<u64>)>> {
    let (count, attr_size) = (at.u32()?, at.u32()?);
    let mut names = Vec::new();
    for _ in 0..count {
        at.bytes(attr_size.into())?;
        let (ids, name) = (at.u32()?, at.string()?);
        names.push((name, Input::new(at.bytes(u64::from(ids) * 8)?, at.order).u64()));
    }
    Some(names)
}

/// Reads a build id, which is laid out as a record also where it is part of a section.
pub(crate) fn build_id(at: &mut Input<'_>) -> Option<BuildId> {
    let (_kind, misc, size) = (at.u32()?, at.u16()?, at.u16()?);
    let mut body = Input::new(at.bytes(size.checked_sub(8)?.into())?, at.order);
    let (_pid, room) = (body.u32()?, body.bytes(24)?);
    let length = if misc & BUILD_ID_HAS_SIZE != 0 { usize::from(room[BUILD_ID_ROOM]) } else { BUILD_ID_ROOM };
    Some(BuildId::new(until_nul(body.rest), &room[..length.min(BUILD_ID_ROOM)], CpuMode::from_misc(misc)))
}
