//! From options to attributes and ring sizes.

use super::{
    Builder, SampledEvent,
    builder::{Source, Wake},
};
use crate::{
    Error, ErrorKind, Result,
    open::{Request, Scope, Task},
    system,
};
use perfuse_records::Layout;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_sys::*;

/// The samples a second of clocks and hardware events that are given no rate.
///
/// Work that repeats with a round period, such as 1 ms, 500 µs or 1/60 s, drifts against it so fast that half a second of
/// samples covers all its phases evenly, to within 3 points. At 999 Hz the drift against 1 ms takes a whole second.
pub const DEFAULT_FREQUENCY: u64 = 979;
const DEFAULT_RING: usize = 256 << 10;
const LARGEST_RING: usize = 1 << 30;

/// What is opened, and for whom.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) options: Builder,
    /// One for each target.
    pub(super) scopes: Vec<Scope>,
    /// One for each encoding of each source, in order.
    pub(super) parts: Vec<Part>,
    pub(super) ring_bytes: usize,
    /// The size below which a ring would hold no sample.
    pub(super) smallest_ring: usize,
    /// Whether the kernel counts each event's lost records (Linux 6.0).
    pub(super) counts_lost: bool,
    pub(super) doubts: Vec<Doubt>,
}

#[derive(Debug)]
pub(super) struct Part {
    pub(super) source: usize,
    pub(super) encoding: usize,
    pub(super) attr: perf_event_attr,
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// Whether the kernel knows an option. Any other failure is left for the real event to explain.
fn kernel_knows(option: fn(&mut perf_event_attr)) -> bool {
    let mut request = Request::dummy(Task::Thread(0), None);
    option(&mut request.attr);
    request.try_open().err().and_then(|error| error.raw_os_error()) != Some(libc::EINVAL)
}

fn whole_pages(bytes: usize) -> Result<usize> {
    if bytes > LARGEST_RING {
        return Err(invalid(format!("a ring or AUX area of {bytes} bytes is too large; the limit is 1 GiB")));
    }
    Ok(bytes.max(system::page_size()).next_power_of_two())
}

/// An upper bound on the size of an event's samples, but for raw data and branches.
fn sample_size(attr: &perf_event_attr) -> usize {
    let frames = match attr.sample_max_stack {
        _ if attr.sample_type & PERF_SAMPLE_CALLCHAIN == 0 => 0,
        0 => 127,
        frames => usize::from(frames),
    };
    let copies = attr.sample_stack_user.saturating_add(attr.aux_sample_size).min(65_536) as usize;
    (1024 + 8 * frames + copies).min(65_536)
}

impl Plan {
    pub(super) fn new(mut options: Builder) -> Result<Self> {
        if let Some(source) = options.sources.iter().find(|source| source.mistake.is_some()) {
            let name = source.event.name().escape_debug();
            let mistake = source.mistake.as_deref().unwrap_or_default();
            return Err(invalid(format!("cannot sample {name}: {mistake}")));
        }
        if let Some(error) = options.sources.iter().find_map(|source| source.event.error()) {
            return Err(error.clone());
        }
        if let Some(area) = &mut options.area {
            area.bytes = whole_pages(area.bytes)?;
            if options.overwrites {
                return Err(invalid("a flight recorder has no AUX area; use `aux_snapshot_bytes` with `open`".into()));
            }
        }
        if let Some(cpus) = &mut options.cpus {
            cpus.sort_unstable();
            cpus.dedup();
        }
        let mut scopes = Vec::new();
        for target in std::mem::take(&mut options.targets) {
            if !options.targets.contains(&target) {
                scopes.push(Scope::of(&target, options.cpus.as_deref())?);
                options.targets.push(target);
            }
        }
        let counts_lost = kernel_knows(|attr| attr.read_format = PERF_FORMAT_LOST);
        let mut plan = Self {
            options,
            scopes,
            parts: Vec::new(),
            ring_bytes: 0,
            smallest_ring: 0,
            counts_lost,
            doubts: Vec::new(),
        };
        if plan.scopes.iter().any(|scope| plan.inherits(scope)) {
            plan.options.sources.iter_mut().try_for_each(make_inheritable)?;
        }
        for source in 0..plan.options.sources.len() {
            for encoding in 0..plan.options.sources[source].attrs.len() {
                let attr = plan.attr(source, encoding);
                plan.parts.push(Part { source, encoding, attr });
            }
        }
        plan.settle_shared_options()?;
        Ok(plan)
    }

    pub(super) fn inherits(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Thread(_) => self.options.inherit == Some(true),
            Scope::Child(_) | Scope::Process(_) => self.options.inherit != Some(false),
            Scope::Cpus(_) | Scope::Cgroup(..) => false,
        }
    }

    pub(super) fn doubt(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    fn attr(&mut self, index: usize, encoding: usize) -> perf_event_attr {
        let source = &self.options.sources[index];
        let mut attr = source.attrs[encoding];
        let name = source.event.name().to_owned();
        if attr.sample_period == 0 && !source.member {
            let traces = self.options.area.is_some_and(|area| area.source == index);
            let is_probe = matches!(source.event.encodings()[encoding].pmu(), Some("kprobe" | "uprobe"));
            let each = traces || is_probe || fires_one_by_one(&attr);
            attr.set_freq(!each);
            attr.sample_period = if each { 1 } else { DEFAULT_FREQUENCY };
        }
        if attr.sample_period == 0 {
            attr.set_precise_ip(0);
        }
        let grouped = source.member || self.options.sources.get(index + 1).is_some_and(|next| next.member);
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
        attr.read_format |= if self.counts_lost { PERF_FORMAT_LOST } else { 0 };
        attr.read_format |= if grouped && attr.sample_type & PERF_SAMPLE_READ != 0 { PERF_FORMAT_GROUP } else { 0 };
        attr.set_sample_id_all(true);
        attr.set_write_backward(self.options.overwrites);
        attr.set_use_clockid(self.options.clock.is_some());
        attr.clockid = self.options.clock.map_or(0, |clock| clock.id());
        if self.options.order.is_some() || self.options.overwrites {
            attr.sample_type |= PERF_SAMPLE_TIME;
        }
        if attr.freq() {
            attr.sample_type |= PERF_SAMPLE_PERIOD;
            // The kernel lowers its maximum by itself, so it is read for each sampler.
            if let Some(most) = system::max_sample_rate().filter(|&most| 0 < most && most < attr.sample_period) {
                self.doubt(Doubt::new(Kind::RATE_LOWERED).event(name).amount(most));
                attr.sample_period = most;
            }
        }
        if attr.build_id() && !kernel_knows(|attr| attr.set_build_id(true)) {
            attr.set_build_id(false);
            self.doubt(Doubt::new(Kind::OLD_MAPPINGS));
        }
        attr
    }

    fn settle_shared_options(&mut self) -> Result<()> {
        if self.parts.len() > 1 {
            self.parts.iter_mut().for_each(|part| part.attr.sample_type |= PERF_SAMPLE_IDENTIFIER);
        }
        // The user part of a deferred chain serves all events, so it is asked for once in each ring.
        if let Some(source) = self.parts.iter().find(|part| part.attr.defer_callchain()).map(|part| part.source) {
            let parts = self.parts.iter_mut().filter(|part| part.source == source);
            parts.for_each(|part| part.attr.set_defer_output(true));
        }
        let largest = self.parts.iter().map(|part| sample_size(&part.attr)).max().unwrap_or(0);
        self.smallest_ring = whole_pages(largest + 1)?;
        let wanted = self.options.ring_bytes.unwrap_or(DEFAULT_RING.max(8 * largest));
        self.ring_bytes = whole_pages(wanted)?.max(self.smallest_ring);
        self.settle_wake_ups();
        Ok(())
    }

    /// Fits the wake-ups to the ring, and tells whether they changed.
    pub(super) fn settle_wake_ups(&mut self) -> bool {
        let (watermark, value) = match self.options.wake {
            Wake::HalfFull => (false, 0),
            Wake::Bytes(bytes) => (true, bytes.min(self.ring_bytes / 2) as u32),
            Wake::Samples(samples) => (false, samples),
        };
        let changed = self.parts.iter().any(|part| part.attr.wakeup_events != value);
        for part in &mut self.parts {
            part.attr.set_watermark(watermark);
            part.attr.wakeup_events = value;
        }
        changed
    }

    /// The public face of a part, as yet without ids.
    pub(super) fn describe(&self, part: &Part) -> SampledEvent {
        let event = &self.options.sources[part.source].event;
        let encoding = &event.encodings()[part.encoding];
        let mut attr = part.attr;
        if encoding.holds_pointer() {
            attr.config1 = 0;
        }
        let name = event.name().to_owned();
        let pmu = encoding.pmu().map(str::to_owned);
        SampledEvent { name, pmu, source: part.source, attr, layout: Layout::new(&attr), ids: Vec::new() }
    }
}

fn fires_one_by_one(attr: &perf_event_attr) -> bool {
    match attr.type_ {
        PERF_TYPE_SOFTWARE => !matches!(attr.config, PERF_COUNT_SW_CPU_CLOCK | PERF_COUNT_SW_TASK_CLOCK),
        kind => matches!(kind, PERF_TYPE_TRACEPOINT | PERF_TYPE_BREAKPOINT),
    }
}

/// Turns a probe into a tracepoint, as only that survives a `fork` of the target.
fn make_inheritable(source: &mut Source) -> Result<()> {
    let event = source.event.inheritable()?;
    for ((attr, old), new) in source.attrs.iter_mut().zip(source.event.encodings()).zip(event.encodings()) {
        let new = new.attr();
        if old.attr().type_ != new.type_ {
            attr.type_ = new.type_;
            attr.config = new.config;
            attr.config1 = new.config1;
            attr.config2 = new.config2;
        }
    }
    source.event = event;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::DEFAULT_FREQUENCY;

    #[test]
    fn no_round_period_is_in_step_with_the_default_rate() {
        let micros = [100, 125, 200, 250, 400, 500, 1000, 1500, 2000, 2500, 3000, 4000, 5000, 8000, 10_000, 20_000];
        let hertz = [30, 60, 90, 120, 128, 144, 240, 256, 512, 1024];
        let periods =
            micros.map(|micros| f64::from(micros) / 1e6).into_iter().chain(hertz.map(|hertz| 1.0 / f64::from(hertz)));
        let rate = DEFAULT_FREQUENCY as f64;
        for period in periods {
            let samples = ((0.5 / period).round() * period * rate).round() as u32;
            for phase in (0..50).map(|step| f64::from(step) / 50.0) {
                let in_first_half = |sample: &u32| (f64::from(*sample) / rate / period + phase).fract() < 0.5;
                let share = (0..samples).filter(in_first_half).count() as f64 / f64::from(samples);
                assert!((share - 0.5).abs() < 0.03, "{share} for {period} s");
            }
        }
    }
}
