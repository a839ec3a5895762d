//! The shares of source lines, in each language.

use super::*;
use testkit::assert_near;

const LOOPS_PY: &str = include_str!("programs/loops.py");
const X86_64: &[&str] = &["x86_64"];

#[track_caller]
fn assert_quarters(source: &str) {
    let function = &annotate("loops")["functions"][0];
    for (mark, share) in [("three quarters", 75.0), ("one quarter", 25.0)] {
        let samples = number(&line(function, source, mark)["samples"]);
        assert_near(mark, 100.0 * samples as f64 / number(&function["samples"]) as f64, share, 3.0);
    }
    assert_quoted(function, source);
}

#[testkit::test(Tool("cc"), Native, TimeShares)]
fn two_lines_of_c_have_their_shares() {
    build_loops("");
    record("./loops 600");
    assert_quarters(LOOPS_C);
}

#[testkit::test(Tool("rustc"), Native, TimeShares)]
fn two_lines_of_rust_have_their_shares() {
    let source = include_str!("programs/loops.rs");
    testkit::rustc("loops", source, &[]);
    record("./loops");
    assert_quarters(source);

    // A Rust program calls other crates through the global offset table.
    let main = text("--full loops::main");
    assert!(
        !cfg!(target_arch = "x86_64")
            || main.contains("<std::time::Instant::elapsed>")
            || main.contains("Instant>::elapsed>"),
        "{main}"
    );
}

#[testkit::test(File("/usr/bin/python3"), Arch(X86_64), Native, TimeShares)]
fn two_lines_of_python_have_their_shares() {
    fs::write("loops.py", LOOPS_PY).unwrap();
    run(&mut perfuse("record -e cpu-clock:u -- /usr/bin/python3 loops.py 1500"));
    assert_quarters(LOOPS_PY);
    assert_eq!(items(&annotate("loops")["functions"][0]["instructions"]).len(), 0);
}

#[testkit::test(File("/usr/bin/python3"), Arch(X86_64), Native)]
fn a_script_is_quoted_only_as_it_ran() {
    fs::write("loops.py", LOOPS_PY).unwrap();
    run(&mut perfuse("record -e cpu-clock:u -- /usr/bin/python3 loops.py 300"));
    let flat = annotate("--no-children --limit 0");
    assert!(items(&flat["functions"]).iter().all(|it| it["samples"] == it["total_samples"]), "{flat}");
    fs::write("loops.py", format!("\n{LOOPS_PY}")).unwrap();
    assert_unquoted(&annotate("loops"), "changed_source");
    fs::write("loops.py", LOOPS_PY).unwrap();
    assert_quoted(&annotate("loops")["functions"][0], LOOPS_PY);

    // The child is younger than the edit, and runs what its parent read before that.
    let edit = "import os, time\ntime.sleep(0.05)\nopen(__file__, 'w').write('pass\\n' * 50)\ntime.sleep(0.05)\n";
    let fork = "if os.fork():\n    os.wait()\n    os._exit(0)\n";
    fs::write("loops.py", format!("{edit}{fork}{LOOPS_PY}")).unwrap();
    run(&mut perfuse("record -e cpu-clock:u -- /usr/bin/python3 loops.py 300"));
    assert_unquoted(&annotate("loops"), "unverified_source");
}

#[testkit::test(Tool("node"), Arch(X86_64), Native)]
fn javascript_gets_its_lines() {
    let source = include_str!("../languages/javascript/programs/shares.js");
    fs::write("shares.js", source).unwrap();
    fs::write("linger.js", include_str!("../languages/javascript/programs/linger.js")).unwrap();
    run(&mut perfuse("record -e cpu-clock:u -- node --require=./linger.js shares.js 300"));
    let function = &annotate("sixty")["functions"][0];
    assert_eq!(function["dso"], "[javascript]");
    assert_quoted(function, source);
}

#[testkit::test(Tool("java"), Tool("javac"), Arch(X86_64), Native)]
fn java_gets_the_source_that_its_class_was_compiled_from() {
    let source = include_str!("../languages/java/programs/Shares.java");
    let path = "app/src/main/java/demo/Shares.java";
    fs::create_dir_all("app/src/main/java/demo").unwrap();
    fs::write(path, source).unwrap();
    sh(&format!("javac -J-XX:TieredStopAtLevel=1 -d app/target/classes {path}"));
    let round = || {
        run(&mut perfuse("record -e cpu-clock:u -- java -Xint -cp app/target/classes demo.Shares 300"));
        annotate("round")
    };
    let function = &round()["functions"][0];
    assert_quoted(function, source);
    assert!(number(&line(function, source, "x = sixty(")["total_samples"]) > 0, "{function}");

    fs::write(path, format!("\n{source}")).unwrap();
    assert_unquoted(&round(), "unverified_source");
}
