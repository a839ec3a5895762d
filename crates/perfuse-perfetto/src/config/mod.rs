//! From a `PerfEventConfig` to a plan. A config is refused whole, or comes with a doubt for each field that has no effect.

mod cpus;
mod events;
mod scope;
mod unknown;

pub(crate) use events::{Group, describe, timebase_of};
pub(crate) use scope::Filter;

use crate::proto::config::{CallstackSampling, Follower, PerfEventConfig, Scope, Timebase};
use perfuse::sample::Clock;
use perfuse_recorder::{Rate, Stacks};
use perfuse_records::doubt::{Doubt, Kind};
use prost::Message;
use std::time::Duration;

/// A group is read in one piece, which the kernel limits. No PMU has nearly this many counters.
const MAX_FOLLOWERS: usize = 64;
/// The kernel would let a privileged producer lock all memory.
const MAX_RING: usize = 256 << 20;

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) group: Group,
    pub(crate) memory_limit_kb: Option<u64>,
    pub(crate) mode: Mode,
}

#[derive(Debug)]
pub(crate) enum Mode {
    /// Read the counters at this interval.
    Poll(Duration),
    Sample(Box<Sampling>),
}

#[derive(Debug)]
pub(crate) struct Sampling {
    pub(crate) rate: Rate,
    pub(crate) clock: Clock,
    pub(crate) stacks: Stacks,
    pub(crate) kernel_frames: bool,
    pub(crate) filter: Filter,
    pub(crate) ring_pages: Option<usize>,
    pub(crate) read_period: Duration,
    pub(crate) queue_limit: Option<usize>,
    pub(crate) clear_period: Duration,
}

/// In a config, zero stands for the default.
fn set<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn millis(value: u32, default: u32) -> Duration {
    Duration::from_millis(set(value).unwrap_or(default).into())
}

pub(crate) fn not_followed(what: impl std::fmt::Display) -> Doubt {
    Doubt::new(Kind::CONFIG_NOT_FOLLOWED).detail(what)
}

/// Adds a doubt for each of `fields` that is set.
fn no_effect(doubts: &mut Vec<Doubt>, why: &str, fields: &[(&str, bool)]) {
    for (name, _) in fields.iter().filter(|(_, is_set)| *is_set) {
        doubts.push(not_followed(format!("{name} has no effect: {why}")));
    }
}

/// `random` must be the same for all data sources of a trace, so that they choose the same shard.
pub(crate) fn plan(bytes: &[u8], random: u64, doubts: &mut Vec<Doubt>) -> Result<Plan, String> {
    let config = PerfEventConfig::decode(bytes).map_err(|error| format!("perf_event_config is malformed: {error}"))?;
    unknown::report(bytes, doubts);
    no_effect(
        doubts,
        "only Android has installers",
        &[("target_installed_by", !config.target_installed_by.is_empty())],
    );
    let waits = [("remote_descriptor_timeout_ms", config.remote_descriptor_timeout_ms != 0)];
    no_effect(doubts, "maps come with the samples, so nothing is waited for", &waits);

    let timebase = config.timebase.clone().unwrap_or_default();
    let mode = match set(timebase.poll_period_ms) {
        Some(period) => check_polling(&config, &timebase, doubts).map(|()| Mode::Poll(millis(period, 0)))?,
        None => Mode::Sample(sampling(&config, &timebase, random, doubts)?.into()),
    };
    if config.followers.len() > MAX_FOLLOWERS {
        return Err(format!("there are {} followers, and the limit is {MAX_FOLLOWERS}", config.followers.len()));
    }
    let Timebase { counter, tracepoint, raw_event, name, modifiers, .. } = timebase;
    let asked: Vec<_> =
        [Follower { counter, tracepoint, raw_event, name, modifiers }].into_iter().chain(config.followers).collect();
    let group = Group {
        events: asked.iter().map(events::resolve).collect::<Result<_, _>>()?,
        asked,
        cpus: cpus::choose(&config.target_cpu, &config.cpuid, doubts)?,
        ignore_open_failure: config.ignore_open_failure,
    };
    Ok(Plan { group, memory_limit_kb: set(config.max_daemon_memory_kb.into()), mode })
}

/// The scope in its older spelling.
fn old_scope(config: &PerfEventConfig) -> Scope {
    Scope {
        target_pid: config.target_pid.clone(),
        target_cmdline: config.target_cmdline.clone(),
        exclude_pid: config.exclude_pid.clone(),
        exclude_cmdline: config.exclude_cmdline.clone(),
        additional_cmdline_count: config.additional_cmdline_count,
        process_shard_count: 0,
    }
}

fn old_scope_fields(config: &PerfEventConfig) -> [(&'static str, bool); 5] {
    [
        ("target_pid", !config.target_pid.is_empty()),
        ("target_cmdline", !config.target_cmdline.is_empty()),
        ("exclude_pid", !config.exclude_pid.is_empty()),
        ("exclude_cmdline", !config.exclude_cmdline.is_empty()),
        ("additional_cmdline_count", config.additional_cmdline_count != 0),
    ]
}

fn check_polling(config: &PerfEventConfig, timebase: &Timebase, doubts: &mut Vec<Doubt>) -> Result<(), String> {
    if config.callstack_sampling.is_some() || config.all_cpus || config.ring_buffer_read_period_ms != 0 {
        let fields = "callstack_sampling, all_cpus or ring_buffer_read_period_ms";
        return Err(format!("poll_period_ms takes no samples, so it cannot go with {fields}"));
    }
    let fields = [
        ("timebase.period", timebase.period != 0),
        ("timebase.frequency", timebase.frequency != 0),
        ("sampling_frequency", config.sampling_frequency != 0),
        ("kernel_frames", config.kernel_frames),
        ("ring_buffer_pages", config.ring_buffer_pages != 0),
        ("max_enqueued_footprint_kb", config.max_enqueued_footprint_kb != 0),
        ("unwind_state_clear_period_ms", config.unwind_state_clear_period_ms != 0),
    ];
    no_effect(doubts, "polling takes no samples", &[&fields[..], &old_scope_fields(config)].concat());
    no_effect(doubts, "polling goes by BOOTTIME", &[("timestamp_clock", ![0, 4].contains(&timebase.timestamp_clock))]);
    Ok(())
}

fn sampling(
    config: &PerfEventConfig,
    timebase: &Timebase,
    random: u64,
    doubts: &mut Vec<Doubt>,
) -> Result<Sampling, String> {
    let frequency = set(timebase.frequency).or(set(config.sampling_frequency.into())).unwrap_or(10);
    let overruled = [
        ("timebase.frequency", timebase.frequency != 0 && timebase.period != 0),
        ("sampling_frequency", config.sampling_frequency != 0 && (timebase.frequency | timebase.period) != 0),
    ];
    no_effect(doubts, "the timebase has another rate", &overruled);
    let clock = match timebase.timestamp_clock {
        1 => Clock::Realtime,
        2 => Clock::Monotonic,
        0 | 3 => Clock::MonotonicRaw,
        4 => Clock::Boottime,
        other => {
            doubts.push(not_followed(format!("timestamp_clock {other} is unknown, so MONOTONIC_RAW is used")));
            Clock::MonotonicRaw
        }
    };
    let ring_pages = set(config.ring_buffer_pages).map(|pages| ring_pages(pages as usize, doubts)).transpose()?;

    let mut stacks = Stacks::None;
    let mut kernel_frames = false;
    let mut filter = Filter::default();
    if let Some(asked) = config.callstack_sampling.clone().or(config.all_cpus.then(CallstackSampling::default)) {
        stacks = user_stacks(asked.user_frames, doubts)?;
        kernel_frames = asked.kernel_frames || config.kernel_frames;
        if asked.scope.is_some() {
            no_effect(doubts, "callstack_sampling has a scope of its own", &old_scope_fields(config));
        }
        let scope = asked.scope.unwrap_or_else(|| old_scope(config));
        let both = scope.process_shard_count != 0 && scope.additional_cmdline_count != 0;
        no_effect(doubts, "process_shard_count decides first", &[("additional_cmdline_count", both)]);
        filter = Filter::new(scope, random)?;
    } else {
        let fields = [&[("kernel_frames", config.kernel_frames)][..], &old_scope_fields(config)].concat();
        no_effect(doubts, "there is no callstack_sampling", &fields);
    }
    Ok(Sampling {
        rate: set(timebase.period).map_or(Rate::Frequency(frequency), Rate::Period),
        clock,
        stacks,
        kernel_frames,
        filter,
        ring_pages,
        read_period: millis(config.ring_buffer_read_period_ms, 100),
        queue_limit: set(config.max_enqueued_footprint_kb)
            .map(|kb| kb.saturating_mul(1024).try_into().unwrap_or(usize::MAX)),
        clear_period: millis(config.unwind_state_clear_period_ms, 300_000),
    })
}

fn ring_pages(asked: usize, doubts: &mut Vec<Doubt>) -> Result<usize, String> {
    if !asked.is_power_of_two() {
        return Err(format!("ring_buffer_pages is {asked}, and has to be a power of two"));
    }
    let most = MAX_RING / perfuse::system::page_size();
    if asked > most {
        doubts.push(not_followed(format!(
            "ring_buffer_pages is lowered to {most}: a CPU's ring is at most {} MiB",
            MAX_RING >> 20
        )));
    }
    Ok(asked.min(most))
}

fn user_stacks(user_frames: i32, doubts: &mut Vec<Doubt>) -> Result<Stacks, String> {
    if user_frames == 3 {
        doubts.push(not_followed("UNWIND_FRAME_POINTER: the kernel follows the frame pointers, so no stack is copied"));
    }
    match user_frames {
        0 | 2 => Ok(Stacks::Unwind),
        1 => Ok(Stacks::None),
        3 | 4 => Ok(Stacks::FramePointers),
        other => Err(format!("user_frames {other} is no unwinder that this producer knows; UNWIND_DWARF is")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(config: PerfEventConfig) -> (Sampling, Vec<Doubt>) {
        let mut doubts = Vec::new();
        let timebase = config.timebase.clone().unwrap_or_default();
        (sampling(&config, &timebase, 0, &mut doubts).unwrap(), doubts)
    }

    #[test]
    fn an_empty_config_counts_ten_times_a_second() {
        let (plan, doubts) = sample(PerfEventConfig::default());
        assert_eq!((plan.rate, plan.stacks, plan.clock), (Rate::Frequency(10), Stacks::None, Clock::MonotonicRaw));
        assert_eq!((plan.read_period.as_millis(), plan.clear_period.as_secs(), doubts.len()), (100, 300, 0));
    }

    #[test]
    fn a_huge_ring_is_lowered_aloud() {
        let (plan, doubts) = sample(PerfEventConfig { ring_buffer_pages: 1 << 31, ..PerfEventConfig::default() });
        assert_eq!((plan.ring_pages.unwrap() * perfuse::system::page_size(), doubts.len()), (MAX_RING, 1));
    }

    #[test]
    fn older_spellings_hold_until_newer_ones_are_there() {
        let old = PerfEventConfig {
            all_cpus: true,
            sampling_frequency: 77,
            kernel_frames: true,
            target_pid: vec![5],
            ..Default::default()
        };
        let (mut plan, doubts) = sample(old.clone());
        assert_eq!(
            (plan.rate, plan.stacks, plan.kernel_frames, doubts.len()),
            (Rate::Frequency(77), Stacks::Unwind, true, 0)
        );
        assert_eq!([5, 6].map(|pid| plan.filter.admits(pid, "a")), [true, false]);

        let scope = Some(Scope { target_pid: vec![6], ..Scope::default() });
        let (mut plan, doubts) = sample(PerfEventConfig {
            timebase: Some(Timebase { period: 9, ..Timebase::default() }),
            callstack_sampling: Some(CallstackSampling { scope, kernel_frames: false, user_frames: 4 }),
            ..old
        });
        assert_eq!((plan.rate, plan.stacks), (Rate::Period(9), Stacks::FramePointers));
        assert_eq!([5, 6].map(|pid| plan.filter.admits(pid, "a")), [false, true]);
        let fields: Vec<_> = doubts.iter().filter_map(|doubt| doubt.detail.split(' ').next()).collect();
        assert_eq!(fields, ["sampling_frequency", "target_pid"]);
    }
}
