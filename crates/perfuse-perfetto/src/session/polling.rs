//! A session that takes no samples, and reads a group of counters on each CPU at an interval.

use super::{Source, Trace};
use crate::config;
use crate::stream::{self, Description, Stack};
use perfuse::count::{self, Group};
use perfuse::sample::Clock;
use perfuse::{Target, system};
use perfuse_recorder::Control;
use perfuse_records::CpuMode;
use perfuse_records::doubt::{Doubt, Kind};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Cpu {
    counters: Counters,
    totals: Vec<u64>,
}

#[derive(Default)]
enum Counters {
    /// They are opened when the CPU is online.
    #[default]
    Closed,
    Open(Box<Group>),
    /// Opening failed, and is not tried again.
    Refused,
}

fn not_polled(what: String) -> Doubt {
    Doubt::new(Kind::CPU_NOT_POLLED).detail(what)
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
        trace
            .doubts(failures.iter().map(|(number, error)| not_polled(format!("CPU {number} is not counted: {error}"))));
        Ok(poller)
    }

    /// The CPUs that are wanted and online, and have no counters.
    fn uncounted(&self) -> perfuse::Result<Vec<u32>> {
        let mut numbers = system::online_cpus()?;
        numbers.retain(|number| self.asked.cpus.as_ref().is_none_or(|cpus| cpus.contains(number)));
        numbers.retain(|number| self.cpus.get(number).is_none_or(|cpu| matches!(cpu.counters, Counters::Closed)));
        Ok(numbers)
    }

    fn open_cpu(&mut self, number: u32) -> perfuse::Result<()> {
        let first = Group::builder().target(self.targets[0].clone()).cpus(&[number]).enabled(true);
        let mut builder = self.targets[1..].iter().cloned().fold(first, perfuse::count::Builder::also);
        // One group's watch covers all CPUs.
        if self.cpus.values().any(|cpu| matches!(cpu.counters, Counters::Open(_))) {
            builder = builder.watch_execs(false);
        }
        for event in &self.asked.events {
            builder.add(event);
        }
        let cpu = self.cpus.entry(number).or_default();
        cpu.totals.resize(self.asked.events.len(), 0);
        cpu.counters = Counters::Refused;
        cpu.counters = Counters::Open(builder.open()?.into());
        Ok(())
    }

    fn follow_cpus(&mut self, trace: &mut Trace<'_>) {
        for number in self.uncounted().unwrap_or_default() {
            let outcome = match self.targets == [Target::AllCpus] {
                true => self.open_cpu(number).map_err(|error| error.to_string()),
                // By now their ids may belong to other processes.
                false => Err("processes are attached to only at the start".into()),
            };
            trace.doubt(not_polled(match outcome {
                Ok(()) => format!("CPU {number} came online, and was not counted for its first moments"),
                Err(error) => format!("CPU {number} came online, and is not counted: {error}"),
            }));
        }
    }

    fn read(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        let whole_cpus = self.targets == [Target::AllCpus];
        for (&number, cpu) in &mut self.cpus {
            let Counters::Open(group) = &mut cpu.counters else { continue };
            let counts = group.take().map_err(|error| error.to_string())?;
            let time = Clock::Boottime.now();
            let mut went_offline = false;
            for ((total, member), (_, count)) in cpu.totals.iter_mut().zip(group.members()).zip(counts.iter()) {
                // A thread's event also stands still while the thread is on another CPU, which must not be scaled up.
                let growth = count.value().filter(|_| whole_cpus).unwrap_or(count.raw());
                *total = total.saturating_add(growth);
                for doubt in count.doubts() {
                    match doubt {
                        count::Doubt::CpuWentOffline => went_offline = true,
                        // The other CPUs have groups of their own.
                        count::Doubt::OtherCpus | count::Doubt::CpuCameOnline | count::Doubt::NeverEnabled => {}
                        // They are counted for as long as the trace lasts.
                        count::Doubt::ChildrenRunning => {}
                        count::Doubt::Multiplexed | count::Doubt::NeverScheduled if !whole_cpus => {}
                        _ => trace.doubt(group.explain(member, doubt)),
                    }
                }
            }
            if went_offline {
                cpu.counters = Counters::Closed;
                trace.doubt(not_polled(format!("CPU {number} went offline, and is not counted until it is back")));
            }
            if trace.stream.admit() {
                trace.stream.write(&stream::Sample {
                    time,
                    cpu: number,
                    task: None,
                    mode: CpuMode::Unknown,
                    counts: &cpu.totals,
                    stack: Stack::AsAsked,
                });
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
