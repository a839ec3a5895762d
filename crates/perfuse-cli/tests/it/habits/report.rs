//! The flags of `perf report`.

use crate::common::{perfuse, report};
use crate::report::made;
use testkit::run;

fn text(args: &str) -> String {
    run(&mut perfuse(&format!("report {args}"))).stdout
}

#[testkit::test]
fn perfs_spellings_give_what_ours_do() {
    made::example();
    for (perfs, ours) in [
        ("--stdio -n -f --force", ""),
        ("-g caller", "-g callees"),
        ("-G", "-g callees"),
        ("-g callee", "-g callers"),
        ("-g graph,0.5,caller", "-g callees"),
        ("-g graph,0.5,callee,function,percent", "-g callers"),
        ("--no-children -g graph", "--no-children -g callers"),
        ("--no-children -g graph -G", "--no-children -g callees"),
        ("-g none,0.5", ""),
        ("--children --no-children", "--no-children"),
        ("--sort overhead", ""),
        ("--sort overhead,sym", "--sort symbol"),
        ("--sort overhead_children,sym", "--children --sort symbol"),
    ] {
        assert_eq!(text(perfs), text(ours), "{perfs}");
    }
    assert_ne!(text("-g caller"), text("-g callers"));
}

#[testkit::test]
fn thresholds_cut_branches_and_rows() {
    made::example();
    let graph = |args| text(args).split_once("Callees").unwrap().1.to_owned();
    assert!(graph("-g graph,0.5,caller").contains("write") && !graph("-g graph,15,caller").contains("write"));
    assert!(
        text("--percent-limit 10 -s sym").contains("write") && !text("--percent-limit 11 -s sym").contains("write")
    );
}

#[testkit::test]
fn quiet_leaves_only_the_notes_out() {
    made::example();
    let rest = text("").strip_prefix(&text("-q")).unwrap().to_owned();
    assert!(!rest.is_empty() && rest.lines().all(|line| line.starts_with("note: ")), "{rest}");
}

#[testkit::test]
fn a_hierarchy_nests_the_keys() {
    made::example();
    let text = text("--hierarchy --sort comm,sym");
    let expected = [
        "     Self   Samples  Command / Symbol",
        "   75.00%        75  app",
        "   60.00%        60      read",
        "   10.00%        10      parse",
        "    5.00%         5      write",
        "   25.00%        25  worker",
        "   20.00%        20      read",
        "    5.00%         5      write",
        "",
    ];
    assert_eq!(text.lines().skip(2).take(expected.len()).collect::<Vec<_>>(), expected);
}

#[testkit::test(Tool("cc"))]
fn a_source_file_has_the_samples_of_all_its_lines() {
    testkit::cc("split", testkit::SPLIT_C, &["-g"]);
    run(&mut perfuse("record -e cpu-clock:u ./split 0.2"));
    let own = |key| {
        let report = report(&format!("--no-inline --no-children --dso split --sort {key}"));
        let rows = report["rows"].as_array().unwrap().iter();
        let rows = rows.filter(|row| row["srcfile"].as_str().is_some_and(|path| path.ends_with(".c")));
        rows.map(|row| row["samples"].as_u64().unwrap()).filter(|&samples| samples > 0).collect::<Vec<_>>()
    };
    let lines = own("srcline");
    assert!(!lines.is_empty());
    assert_eq!(own("srcfile"), [lines.iter().sum::<u64>()]);
}
