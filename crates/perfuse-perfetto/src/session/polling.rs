//! A session that takes no samples, and reads a group of counters on each CPU at an interval.

use super::{Source, Trace};
use crate::config;
use crate::stream::{self, Description, Stack};
use perfuse::count::{Doubt, Group};
use perfuse::sample::Clock;
use perfuse::{Target, system};
use perfuse_recorder::Control;
use perfuse_records::CpuMode;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Cpu {
    /// None after a failure, and once the CPU has gone offline.
    group: Option<Group>,
    /// Opening failed, and is not tried again.
    hopeless: bool,
    totals: Vec<u64>,
}

pub(super) struct Poller {
    asked: config::Group,
    targets: Vec<Target>,
    cpus: BTreeMap<u32, Cpu>,
    period: Duration,
    due: Instant,
}

impl Poller {
    pub(super) fn open(
        asked: &config::Group,
        period: Duration,
        targets: &[Target],
        trace: &mut Trace<'_>,
    ) -> perfuse::Result<Self> {
        let mut poller =
            Self { asked: asked.clone(), targets: targets.into(), cpus: BTreeMap::new(), period, due: Instant::now() };
        let mut failures = Vec::new();
        for number in poller.uncounted()? {
            match poller.open_cpu(number) {
                Err(error) if !asked.ignore_open_failure => return Err(error),
                outcome => failures.extend(outcome.err().map(|error| (number, error))),
            }
        }
        if !failures.is_empty() && failures.len() == poller.cpus.len() {
            return Err(failures.swap_remove(0).1);
        }

        let (title, mut events) = asked.describe(None);
        events.timebase.get_or_insert_default().poll_period_ms = period.as_millis() as u32;
        trace.stream.description =
            Description { title, clock: stream::clock_id(Clock::Boottime), events: Some(events) };
        failures.iter().for_each(|(number, error)| trace.note(&format!("CPU {number} is not counted: {error}")));
        for group in poller.cpus.values().filter_map(|cpu| cpu.group.as_ref()) {
            group.members().filter_map(|member| group.note(member)).for_each(|note| trace.note(note));
        }
        Ok(poller)
    }

    /// The CPUs that are wanted and online, and have no counters.
    fn uncounted(&self) -> perfuse::Result<Vec<u32>> {
        let mut numbers = system::online_cpus()?;
        numbers.retain(|number| self.asked.cpus.as_ref().is_none_or(|cpus| cpus.contains(number)));
        numbers.retain(|number| self.cpus.get(number).is_none_or(|cpu| cpu.group.is_none() && !cpu.hopeless));
        Ok(numbers)
    }

    fn open_cpu(&mut self, number: u32) -> perfuse::Result<()> {
        let first = Group::builder().target(self.targets[0].clone()).cpus(&[number]).enabled(true);
        let mut builder = self.targets[1..].iter().cloned().fold(first, perfuse::count::Builder::also);
        self.asked.events.iter().for_each(|event| _ = builder.add(event));
        let (opened, cpu) = (builder.open(), self.cpus.entry(number).or_default());
        cpu.hopeless = opened.is_err();
        cpu.totals.resize(self.asked.events.len(), 0);
        opened.map(|group| cpu.group = Some(group))
    }

    fn follow_cpus(&mut self, trace: &mut Trace<'_>) {
        for number in self.uncounted().unwrap_or_default() {
            let outcome = match self.targets == [Target::AllCpus] {
                true => self.open_cpu(number).map_err(|error| error.to_string()),
                // By now their ids may belong to other processes.
                false => Err("processes are attached to only at the start".into()),
            };
            trace.note(&match outcome {
                Ok(()) => format!("CPU {number} came online, and was not counted for its first moments"),
                Err(error) => format!("CPU {number} came online, and is not counted: {error}"),
            });
        }
    }

    fn read(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        for (&number, cpu) in &mut self.cpus {
            let Some(group) = &mut cpu.group else { continue };
            let (counts, time) = (group.take().map_err(|error| error.to_string())?, Clock::Boottime.now());
            for (total, (event, count)) in cpu.totals.iter_mut().zip(counts.iter()) {
                *total = total.saturating_add(count.raw());
                if count.has(Doubt::CpuWentOffline) {
                    cpu.group = None;
                    trace.note(&format!("CPU {number} went offline, and is not counted until it is back"));
                } else if self.targets == [Target::AllCpus]
                    && (count.has(Doubt::Multiplexed) || count.has(Doubt::NeverScheduled))
                {
                    trace
                        .note(&format!("{} was on the PMU for a part of the time, and is not scaled up", event.name()));
                }
            }
            if trace.stream.admit() {
                let (counts, mode, stack) = (&cpu.totals[..], CpuMode::Unknown, Stack::AsAsked);
                trace.stream.write(&stream::Sample { time, cpu: number, task: None, mode, counts, stack });
            }
        }
        Ok(())
    }
}

impl Source for Poller {
    fn control(&self) -> Option<Control> {
        None
    }

    fn idle_for(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    fn advance(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.follow_cpus(trace);
        let now = Instant::now();
        if now < self.due {
            return Ok(());
        }
        // Readings keep their pace, but missed ones are not made up for.
        self.due = Some(self.due + self.period).filter(|&due| due > now).unwrap_or(now + self.period);
        self.read(trace)
    }

    fn flush(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.read(trace)
    }

    fn finish(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.read(trace)
    }
}
