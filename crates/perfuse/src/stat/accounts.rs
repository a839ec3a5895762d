//! Counts from the kernel's accounts: the timers, and all that can be had where perf events are forbidden.

use super::table::Subject;
use super::usage::{Totals, Usage};
use crate::count::{Count, Doubt, is_clock};
use crate::event::{Event, Software, Timer};
use crate::{Result, Target, system};
use std::collections::HashMap;

/// How to find an event's count in the accounts.
pub(super) type Column = fn(&Totals) -> u64;

/// The accounts do not tell in which mode a fault or a switch happened.
pub(super) fn column(event: &Event) -> Option<Column> {
    let attr = event.encodings()[0].attr();
    let is = |which| event.is_software(which) && !attr.exclude_user() && !attr.exclude_kernel();
    match Timer::of(event) {
        Some(Timer::User) => Some(|totals| totals.user),
        Some(Timer::System) => Some(|totals| totals.system),
        _ if is_clock(event) && !event.has_explicit_modes() => Some(|totals| totals.clock),
        _ if is(Software::PageFaults) => Some(|totals| totals.minor_faults + totals.major_faults),
        _ if is(Software::MinorFaults) => Some(|totals| totals.minor_faults),
        _ if is(Software::MajorFaults) => Some(|totals| totals.major_faults),
        _ if is(Software::ContextSwitches) => Some(|totals| totals.switches),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Thread(u32),
    /// A process that ran before, with its descendants.
    Process(u32),
    /// A program, with its descendants. It has no process yet if the caller is to start it.
    Program(Option<u32>),
    /// A program whose last figures are in.
    Ended,
}

#[derive(Debug)]
struct Account {
    holder: Holder,
    subject: Subject,
    /// The highest figures so far, if there has been a reading.
    seen: Option<Totals>,
    /// The growth that has not been taken yet.
    counted: Totals,
    /// Procfs has switches only for the threads that live, so they are summed from one reading to the next.
    switches: u64,
    switches_by_thread: HashMap<u32, u64>,
}

impl Account {
    fn new(holder: Holder) -> Self {
        let subject = match holder {
            Holder::Thread(tid) => Subject::Thread { tid, name: system::thread_name(tid).unwrap_or_default() },
            _ => Subject::All,
        };
        let counted = Totals::default();
        Self { holder, subject, seen: None, counted, switches: 0, switches_by_thread: HashMap::new() }
    }

    fn read(&mut self) -> Option<Totals> {
        let mut threads = Vec::new();
        let totals = match self.holder {
            Holder::Thread(tid) => {
                threads.push(tid);
                Totals::of_thread(tid)?
            }
            Holder::Process(pid) | Holder::Program(Some(pid)) => {
                let descendants = system::descendants(&[pid]);
                threads.extend(descendants.iter().chain([&pid]).flat_map(|&pid| system::threads(pid)).flatten());
                // Parents come first, so a child that is waited for meanwhile is missed once and never counted twice.
                let root = Totals::of_process(pid)?;
                descendants.into_iter().filter_map(Totals::of_process).fold(root, Totals::plus)
            }
            Holder::Program(None) | Holder::Ended => return None,
        };
        let mut by_thread = HashMap::new();
        for tid in threads {
            let Some(switches) = system::thread_switches(tid) else { continue };
            self.switches += switches.saturating_sub(self.switches_by_thread.get(&tid).copied().unwrap_or(0));
            by_thread.insert(tid, switches);
        }
        self.switches_by_thread = by_thread;
        Some(Totals { switches: self.switches, ..totals })
    }

    fn advance(&mut self, now: Totals, is_counting: bool) {
        let seen = self.seen.unwrap_or_default();
        let growth = now.since(seen);
        self.seen = Some(seen.plus(growth));
        if is_counting {
            self.counted = self.counted.plus(growth);
        }
    }
}

/// The accounts of all the targets of one run.
#[derive(Debug)]
pub(super) struct Accounts {
    accounts: Vec<Account>,
    split: bool,
    is_counting: bool,
    has_counted: bool,
}

impl Accounts {
    /// Gives nothing if a target has no accounts. `starts_program` says that this thread stands for its next child.
    pub(super) fn open(targets: &[Target], starts_program: bool, split: bool) -> Result<Option<Self>> {
        let processes =
            targets.iter().filter_map(|target| if let Target::Process(pid) = target { Some(*pid) } else { None });
        let processes: Vec<u32> = processes.collect();
        let has_several = targets.len() > 1 && !split;
        let covered: Vec<u32> =
            processes.iter().filter(|_| has_several).flat_map(|&pid| system::descendants(&[pid])).collect();
        let mut holders = Vec::new();
        for target in targets {
            match *target {
                Target::ThisThread if starts_program => holders.push(Holder::Program(None)),
                Target::Child(pid) => holders.push(Holder::Program(Some(pid))),
                Target::Process(pid) if split => holders.extend(system::threads(pid)?.into_iter().map(Holder::Thread)),
                Target::Process(pid) | Target::Thread(pid) if covered.contains(&pid) => {}
                Target::Process(pid) => holders.push(system::threads(pid).map(|_| Holder::Process(pid))?),
                Target::Thread(tid) => holders.push(system::threads(tid).map(|_| Holder::Thread(tid))?),
                _ => return Ok(None),
            }
        }
        let accounts = holders.into_iter().map(Account::new).collect();
        Ok(Some(Self { accounts, split, is_counting: false, has_counted: false }))
    }

    /// Whether a target may end unseen, and take its accounts with it.
    pub(super) fn needs_polling(&self) -> bool {
        self.accounts.iter().any(|account| matches!(account.holder, Holder::Thread(_) | Holder::Process(_)))
    }

    pub(super) fn poll(&mut self) {
        for account in &mut self.accounts {
            if let Some(now) = account.read() {
                account.advance(now, self.is_counting);
            }
        }
    }

    /// Counts what comes after the last reading, or ceases to.
    pub(super) fn switch(&mut self, on: bool) {
        self.is_counting = on;
        self.has_counted |= on;
    }

    pub(super) fn program_ended(&mut self, usage: Usage) {
        for account in self.accounts.iter_mut().filter(|account| matches!(account.holder, Holder::Program(_))) {
            account.holder = Holder::Ended;
            account.advance(usage.into(), self.is_counting);
        }
    }

    /// The counts since the last [`clear`](Self::clear): their sum, or one for each thread.
    pub(super) fn counts(&self, column: Column) -> Vec<(Subject, Count)> {
        let count = |account: &Account| match account.seen {
            Some(_) if self.has_counted => {
                Count::from_nanos(column(&account.counted), account.counted.clock, account.counted.clock)
            }
            _ => Count::default().with_doubt(Doubt::NeverEnabled),
        };
        if self.split {
            self.accounts.iter().map(|account| (account.subject.clone(), count(account))).collect()
        } else {
            vec![(Subject::All, self.accounts.iter().map(count).sum())]
        }
    }

    pub(super) fn clear(&mut self) {
        self.accounts.iter_mut().for_each(|account| account.counted = Totals::default());
    }
}
