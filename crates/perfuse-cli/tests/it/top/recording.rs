//! The panes, on a recording, against the figures of `report`.

use super::*;
use crate::common::{perfuse, report};
use serde_json::Value;

/// Opens a recording of `phases`.
fn open(flags: &str) -> Terminal {
    build_phases();
    testkit::finish(&mut perfuse("record -e cpu-clock -- ./phases briefly"));
    let terminal = Terminal::new();
    terminal.perfuse(&format!("report --tui {flags}"));
    terminal.wait_for("q quit");
    terminal
}

/// A function's own and total share, by `report` with these flags.
fn reported(flags: &str, symbol: &str) -> [f64; 2] {
    let report = report(&format!("--sort symbol {flags}"));
    let rows = report["rows"].as_array().unwrap();
    let period = |row: &Value, key: &str| row[key].as_f64().unwrap();
    let whole: f64 = rows.iter().map(|row| period(row, "period")).sum();
    let row = rows.iter().find(|row| row["symbol"] == symbol).unwrap();
    ["period", "total_period"].map(|key| format!("{:.2}", 100.0 * period(row, key) / whole).parse().unwrap())
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn from_the_table_to_the_calls_the_graph_the_line_and_the_instruction() {
    let terminal = open("");
    let [own, total] = reported("", "first_phase");
    assert_eq!(shares(&terminal.wait_for_line("%", "first_phase")), [own, total]);

    terminal.enter("/ FIRST_P|no such name");
    terminal.wait_until("one function", |screen| screen.contains("search:") && screen.matches("phases").count() == 1);
    terminal.press("Enter");
    assert_eq!(shares(&terminal.wait_for_line("caller", "main")), [total]);
    terminal.press("Up Enter");
    assert_eq!(shares(&terminal.wait_for_line("callee", "first_phase")), [total]);

    terminal.press("Left 3");
    terminal.wait_for(&format!("{total:.2}%  first_phase"));
    terminal.wait_for(&format!("found: {total:.2}%"));
    terminal.wait_for("▏all");
    terminal.press("Up Enter");
    terminal.wait_until("main as the root", |screen| screen.contains("\n▏main") && !screen.contains("▏all"));

    terminal.press("Down 5");
    assert!(shares(&terminal.wait_for_line("%", "for (volatile int turn"))[0] > 50.0);
    terminal.press("Enter");
    terminal.wait_for("Addr");
    terminal.wait_for_line("%", " 13 ");
    terminal.press("q");
    terminal.ends_with(0);
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn a_thread_is_shown_alone_and_its_name_stays_text() {
    let terminal = open("--own-code compare_blocks");
    terminal.press("4");
    let line = terminal.wait_for_line("%", "\\x1b]2;evil\\x07");
    let only = format!("--tid {}", line.split_whitespace().nth(2).unwrap());
    terminal.enter("/evil");
    terminal.press("Down Enter");
    terminal.wait_until("one thread", |screen| screen.contains("only thread") && !screen.contains("first_phase"));
    assert_ne!(terminal.value("#{pane_title}"), "evil");

    terminal.press("o");
    terminal.wait_for("charged to own code");
    let charged = reported(&format!("--own --own-code compare_blocks {only}"), "compare_blocks");
    assert!(charged[0] > reported(&only, "compare_blocks")[0]);
    terminal.wait_for_line(&format!("{:7.2}%{:7.2}%", charged[0], charged[1]), "compare_blocks");
    terminal.press("BSpace");
    terminal.wait_for("first_phase");
}

#[testkit::test(Native, Tool("tmux"), Tool("cc"))]
fn every_tab_survives_any_size() {
    let terminal = open("");
    for (columns, rows) in [("1", "1"), ("7", "5"), ("30", "8"), ("200", "50")] {
        terminal.ask(&["resize-window", "-x", columns, "-y", rows]);
        terminal.press("2 3 End 4 5 6 7 ? 1");
    }
    let is_drawn_anew = |screen: &str| screen.lines().nth(49).is_some_and(|line| line.contains("q quit"));
    terminal.wait_until("the keys in the last row", is_drawn_anew);
    terminal.press("C-c");
    terminal.ends_with(0);
}
