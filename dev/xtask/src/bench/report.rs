//! Reading recordings, beside perf and samply.

use super::{Bench, Usage, measure, medians};
use anyhow::{Context, Result};
use perfuse_data::{Recording, Writer};
use perfuse_records::SampleBuilder;
use std::fs::{self, File};
use std::path::Path;
use testkit::{Goal, figure};

pub(super) fn run(bench: &Bench) -> Result<()> {
    std::os::unix::fs::symlink(bench.million_samples()?, bench.folder.join("perf.data"))?;
    let ours = |args: &str| anyhow::Ok(medians(5, [bench.perfuse(&format!("report {args}"))])?[0].clone());

    let (graph, inlined) = (ours("-g --no-inline")?, ours("-g")?);
    let perf = measure(&mut bench.tool("perf report --stdio --no-inline")?)?;
    faster("call graphs of a million samples, times faster than perf", &graph, &perf, 150.0);
    figure("the same with inlined frames, seconds", inlined.wall, Goal::None, &describe(&inlined));

    let flat = bench.tool("perf report --stdio --no-inline --no-children -g none")?;
    let [table, usual, perf] =
        medians(5, [bench.perfuse("report --no-inline --no-children"), bench.perfuse("report"), flat])?;
    faster("flat table, times faster than perf", &table, &perf, 3.0);
    faster("default table, with totals and inlined frames, times faster than perf's flat one", &usual, &perf, 3.0);

    let import = bench.tool("samply import --save-only -o samply.json perf.data")?;
    let [firefox, samply] = medians(3, [bench.perfuse("report --no-inline --format firefox -o ours.json"), import])?;
    faster("Firefox export, times faster than samply", &firefox, &samply, 4.0);

    figure("private memory for the call graphs, MB", graph.private, Goal::AtMost(100.0), &describe(&graph));
    figure("the same with inlined frames, MB", inlined.private, Goal::AtMost(100.0), &describe(&inlined));
    for (rounds, name) in [(true, "with"), (false, "without")] {
        repeat(&bench.folder.join("perf.data"), &bench.folder.join("long.data"), 10, rounds)?;
        let long = measure(&mut bench.perfuse("report -g --no-inline -i long.data"))?;
        fs::remove_file(bench.folder.join("long.data"))?;
        let what = format!("memory for the same samples ten times over, {name} round markers, as a ratio");
        figure(&what, long.private / graph.private, Goal::AtMost(1.25), &describe(&long));
    }

    for (name, program) in bench.real_programs()? {
        measure(bench.tool("perf record -F 999 --call-graph dwarf --no-bpf-event -o dumps.data")?.args(program))?;
        let import = bench.tool("samply import --save-only -o samply.json dumps.data")?;
        let [table, samply] = medians(5, [bench.perfuse("report --no-inline -i dumps.data"), import])?;
        faster(&format!("stack dumps of {name}, times faster than samply without symbols"), &table, &samply, 1.0);
    }
    Ok(())
}

fn faster(what: &str, ours: &Usage, peer: &Usage, goal: f64) {
    figure(what, peer.wall / ours.wall, Goal::AtLeast(goal), &format!("{} against {}", describe(ours), describe(peer)));
}

pub(super) fn describe(usage: &Usage) -> String {
    format!("{:.3} s ({:.3} s of CPU, {:.0} MB)", usage.wall, usage.cpu, usage.private)
}

/// Writes a recording in which the samples of another come `times` times, one run after the other.
fn repeat(from: &Path, to: &Path, times: u64, rounds: bool) -> Result<()> {
    const ROUND: usize = 10_000;
    let recording = Recording::open(from)?;
    let mut writer = Writer::new(File::create(to)?, recording.header())?;
    let (mut bytes, mut written, mut end) = (Vec::new(), 0, 0);
    for run in 0..times {
        let (mut records, shift) = (recording.records()?, end);
        while let Some(entry) = records.next()? {
            let record = entry.record;
            let Some(sample) = record.as_sample().transpose()? else {
                // The processes must stay for the later runs.
                if run == 0 && record.kind() != perfuse_records::RecordType::EXIT {
                    writer.write(record.bytes())?;
                }
                continue;
            };
            end = shift + sample.time().context("a sample has no time")?;
            bytes.clear();
            SampleBuilder::from(sample).time(end).encode(record.layout(), &mut bytes)?;
            writer.write(&bytes)?;
            written += 1;
            if rounds && written % ROUND == 0 {
                writer.end_round()?;
            }
        }
    }
    writer.finish(recording.header())?;
    Ok(())
}
