//! Long names in a terminal, and elsewhere.

use super::made::Made;
use super::stdout;
use crate::common::{PERFUSE, report};
use std::process::Command;

const LONG: &str =
    "std::_Rb_tree<std::basic_string<char, std::char_traits<char>>, std::pair<int, long>, std::less<void>>::find";

fn in_terminal(columns: usize, args: &str) -> String {
    let line = format!("stty cols {columns} && {PERFUSE} {args}");
    testkit::run(Command::new("script").args(["-qec", &line, "/dev/null"])).stdout
}

#[testkit::test(Tool("script"))]
fn names_are_shortened_in_a_terminal_and_whole_elsewhere() {
    Made::new().stack(&["main", LONG], 3).stack(&["main", "short"], 1).write("perf.data");
    for args in ["report", "report -H", "report --callees main", "report --callers find", "diff perf.data perf.data"] {
        let narrow = in_terminal(80, args);
        assert!(narrow.lines().all(|line| line.trim_end().chars().count() <= 80), "{narrow}");
        assert!(narrow.contains("::_Rb_tree<") && narrow.contains(">::find"), "{narrow}");
        assert!(in_terminal(200, args).contains(LONG) && stdout(args).contains(LONG), "{args}");
    }
    assert_eq!(report("")["rows"][0]["symbol"], LONG);
    assert!(in_terminal(80, "report --format json").contains(LONG));
}
