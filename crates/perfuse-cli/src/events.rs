//! The flags that choose events, which `stat`, `record` and `bench` share.

use crate::failure::Failure;
use clap::{Arg, ArgAction, ArgMatches, Command};
use perfuse::ErrorKind;
use perfuse::event::{Catalog, EventGroup};

/// Each `-e`, with the `--filter`s that follow it.
#[derive(Clone, Debug, Default)]
pub(crate) struct EventArgs {
    lists: Vec<(String, Vec<String>)>,
}

impl EventArgs {
    /// The events that were asked for, which may be none.
    pub(crate) fn groups(&self) -> Result<Vec<EventGroup>, Failure> {
        self.parse(&perfuse_events::catalog())
    }

    /// The same for a command that goes on without some: what this machine cannot look up fails only when it is opened.
    pub(crate) fn groups_or_stand_ins(&self) -> Result<Vec<EventGroup>, Failure> {
        self.parse(&perfuse_events::catalog().keep_unavailable())
    }

    fn parse(&self, catalog: &Catalog) -> Result<Vec<EventGroup>, Failure> {
        let mut all = Vec::new();
        for (list, filters) in &self.lists {
            let mut groups = catalog.parse_list(list).map_err(failure)?;
            if !filters.is_empty() {
                apply_filters(&mut groups, filters).map_err(Failure::usage)?;
            }
            all.append(&mut groups);
        }
        Ok(all)
    }
}

/// A wrong name is wrong usage. A right one that this machine cannot look up is a failure.
fn failure(error: perfuse::Error) -> Failure {
    use ErrorKind::*;
    match error.kind() {
        EventSyntax | UnknownEvent | NoSuchSymbol | MissingLibrary => Failure::usage(error),
        _ => Failure::new(error),
    }
}

/// Filters every event of one `-e` that can be filtered, and fails if none can.
fn apply_filters(groups: &mut [EventGroup], filters: &[String]) -> perfuse::Result<()> {
    let filter = if let [only] = filters { only.clone() } else { format!("({})", filters.join(") && (")) };
    let (mut any, mut refusal) = (false, Ok(()));
    for event in groups.iter_mut().flat_map(EventGroup::events_mut) {
        match event.clone().with_filter(&filter) {
            Ok(filtered) => (*event, any) = (filtered, true),
            Err(error) => refusal = Err(error),
        }
    }
    if any { Ok(()) } else { refusal }
}

// Written out, since the derived form would lose which `-e` a `--filter` follows.
impl clap::Args for EventArgs {
    fn augment_args(command: Command) -> Command {
        let repeated = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let event =
            "Events, spelled as in perf: cycles:u, sched:sched_switch, {a,b}, uprobe:PATH:SYMBOL (see `perfuse list`)";
        let filter = "Keep only the hits of the tracepoints in the -e before it that pass this, such as 'fd == 1'";
        command
            .arg(repeated("event").short('e').value_name("EVENTS").help(event))
            .arg(repeated("filter").value_name("EXPRESSION").help(filter))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for EventArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let (places, mut lists): (Vec<_>, Vec<_>) = placed("event").map(|(at, list)| (at, (list, Vec::new()))).unzip();
        for (at, filter) in placed("filter") {
            let Some(owner) = places.iter().rposition(|&place| place < at) else {
                let message = "--filter must follow the -e that it is for";
                return Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message));
            };
            lists[owner].1.push(filter);
        }
        Ok(Self { lists })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.lists.append(&mut Self::from_arg_matches(matches)?.lists);
        Ok(())
    }
}
