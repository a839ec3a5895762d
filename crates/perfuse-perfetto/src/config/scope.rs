//! Which processes get call stacks.

use crate::os;
use crate::proto::config::Scope;
use std::ffi::CString;

#[derive(Clone, Debug, Default)]
struct Rule {
    pids: Vec<i32>,
    patterns: Vec<CString>,
}

impl Rule {
    fn new(pids: Vec<i32>, patterns: Vec<String>) -> Result<Self, String> {
        let patterns = patterns.into_iter().map(CString::new).collect::<Result<_, _>>();
        Ok(Self { pids, patterns: patterns.map_err(|_| "a command line pattern has a NUL byte")? })
    }

    /// A pattern that starts with a slash is for the whole of `program`, any other for its last part.
    fn matches(&self, pid: u32, program: &str) -> bool {
        let last_part = program.rsplit('/').next().unwrap_or(program);
        let fits = |pattern: &CString| {
            let text = if pattern.as_bytes().starts_with(b"/") { program } else { last_part };
            CString::new(text).is_ok_and(|text| os::glob_matches(pattern, &text))
        };
        self.pids.contains(&(pid as i32)) || self.patterns.iter().any(fits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    pub(crate) count: u32,
    pub(crate) chosen: u32,
}

/// The default admits every process.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    excluded: Rule,
    targeted: Rule,
    pub(crate) shard: Option<Shard>,
    /// How many further programs may get in, first come first served, and those that have.
    further_limit: usize,
    further: Vec<String>,
}

impl Filter {
    /// `random` picks the shard.
    pub(super) fn new(scope: Scope, random: u64) -> Result<Self, String> {
        let count = scope.process_shard_count;
        Ok(Self {
            excluded: Rule::new(scope.exclude_pid, scope.exclude_cmdline)?,
            targeted: Rule::new(scope.target_pid, scope.target_cmdline)?,
            shard: random.checked_rem(count.into()).map(|chosen| Shard { count, chosen: chosen as u32 }),
            further_limit: scope.additional_cmdline_count as usize,
            further: Vec::new(),
        })
    }

    /// `program` is the process's `argv[0]`.
    pub(crate) fn admits(&mut self, pid: u32, program: &str) -> bool {
        if self.excluded.matches(pid, program) {
            false
        } else if self.targeted.matches(pid, program) {
            true
        } else if let Some(shard) = self.shard {
            pid % shard.count == shard.chosen
        } else if self.further.iter().any(|admitted| admitted == program) {
            true
        } else if self.further.len() < self.further_limit && !program.is_empty() {
            self.further.push(program.into());
            true
        } else {
            self.further_limit == 0 && self.targeted.pids.is_empty() && self.targeted.patterns.is_empty()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROCESSES: [(u32, &str); 6] =
        [(10, "/bin/sh"), (11, "/usr/bin/sh"), (12, "./server"), (13, "/opt/server-2"), (14, "cat"), (15, "/bin/sh")];

    fn admitted(scope: Scope) -> Vec<u32> {
        let mut filter = Filter::new(scope, 7).unwrap();
        PROCESSES.iter().filter(|(pid, program)| filter.admits(*pid, program)).map(|(pid, _)| *pid).collect()
    }

    #[test]
    fn the_first_rule_that_applies_decides() {
        let (all, one) = (Scope::default, |pattern: &str| vec![pattern.to_owned()]);
        assert_eq!(admitted(all()), [10, 11, 12, 13, 14, 15]);
        assert_eq!(admitted(Scope { target_cmdline: one("sh"), ..all() }), [10, 11, 15]);
        assert_eq!(admitted(Scope { target_cmdline: one("/bin/*"), ..all() }), [10, 15]);
        assert_eq!(admitted(Scope { target_cmdline: one("serv*"), target_pid: vec![14], ..all() }), [12, 13, 14]);
        assert_eq!(admitted(Scope { exclude_cmdline: one("s[a-h]*"), ..all() }), [14]);
        assert_eq!(admitted(Scope { target_cmdline: one("sh"), exclude_pid: vec![10], ..all() }), [11, 15]);
        assert_eq!(admitted(Scope { target_pid: vec![14], additional_cmdline_count: 1, ..all() }), [10, 14, 15]);
        assert_eq!(admitted(Scope { target_pid: vec![14], process_shard_count: 3, ..all() }), [10, 13, 14]);
    }
}
