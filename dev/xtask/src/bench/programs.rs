//! Recording and reading programs of many kinds, beside perf.

use super::inputs::source_of;
use super::record::{number, report};
use super::{Bench, measure, medians};
use crate::process::{self, command};
use anyhow::Result;
use std::fs;
use testkit::{Goal, figure};

const PERF: &str = "perf record -F 979 --no-bpf-event --call-graph dwarf,65528 -o theirs.data --";

const CPP: &str = "#include <future>
#include <regex>
bool finds(const char *text) { return std::async([=] { return std::regex_search(text, std::regex(text)); }).get(); }
";

/// Starts a server of its own in a folder of its own, and loads that for three seconds.
const DATABASE: &str = r#"set -e
PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -1):$PATH
export PGHOST=$1 PGDATA=$1/data PGDATABASE=postgres
cd "$1"
[ -d data ] || initdb --no-sync --auth trust --no-locale
postgres -F -c listen_addresses= -k "$1" &
until pg_isready --quiet; do sleep 0.05; done
pgbench --initialize --quiet
pgbench --client 4 --time 3
kill -INT $!
wait
"#;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let server = tempfile::tempdir()?;
    let mut database = words(&format!("sh {0}/run.sh {0}", server.path().display()));
    fs::write(server.path().join("run.sh"), DATABASE)?;
    if testkit::is_root() {
        process::run(command("chown -R postgres").arg(server.path()))?;
        database.splice(..0, words("setpriv --reuid postgres --regid postgres --clear-groups"));
    }
    measure(bench.tool(&database[0])?.args(&database[1..]))?;
    compare(bench, "PostgreSQL under pgbench", &database)?;

    let zstd = source_of("zstd-sys")?.join("zstd/lib");
    let makefile = format!(
        "VPATH = {0}/common {0}/decompress {0}/dictBuilder\nCFLAGS = -O1\n\
         all: $(notdir $(patsubst %.c,%.o,$(wildcard $(VPATH:=/*.c))))\n",
        zstd.display()
    );
    fs::write(bench.folder.join("Makefile"), makefile)?;
    compare(bench, "`make -j8`", &words("make --always-make -j8"))?;

    fs::write(bench.folder.join("finds.cc"), CPP)?;
    compare(bench, "clang on C++", &words("clang++-19 -O2 -c finds.cc"))?;
    compare(bench, "javac", &bench.javac()?)?;

    bench.compile("shapes", include_str!("shapes.c"))?;
    for (what, shape) in [("1,000 frames", "deep"), ("500 threads", "wide"), ("a flood of switches", "switches")] {
        compare(bench, what, &words(&format!("./shapes {shape}")))?;
    }
    Ok(())
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn compare(bench: &Bench, what: &str, program: &[String]) -> Result<()> {
    let ours = measure(bench.perfuse("record --").args(program))?;
    let perf = measure(bench.tool(PERF)?.args(program))?.own_cpu;
    let found = report(bench, "perf.data")?;
    let detail = format!(
        "{:.3} s, {:.0} MB, {:.1}% of {} stacks complete, {} lost; perf {perf:.3} s",
        ours.own_cpu,
        ours.private,
        100.0 * number(&found["stacks"]["complete"])? / number(&found["samples"])?,
        found["samples"],
        found["lost"],
    );
    figure(&format!("{what}: recorder's CPU time / perf's"), ours.own_cpu / perf, Goal::AtMost(0.5), &detail);

    let perf = bench.tool("perf report --stdio --no-inline -i theirs.data")?;
    let [ours, perf] = medians(1, [bench.perfuse("report -g"), perf])?.map(|usage| usage.wall);
    let detail = format!("{ours:.3} s, perf {perf:.3} s");
    figure(&format!("{what}: time to call graphs / perf's"), ours / perf, Goal::AtMost(0.5), &detail);
    Ok(())
}
