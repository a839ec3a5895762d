//! What recording costs a JVM, and the recorder.

use crate::bench::Bench;
use crate::bench::inputs::jdk;
use crate::bench::measure::measure;
use crate::bench::overhead::paused;
use anyhow::Result;
use std::fs;
use testkit::{Goal, figure};

/// Watches the clock for a second, fifty frames down, and prints the percentage of it that went by in pauses. That is
/// far steadier than the run time of a fixed job.
const PAUSES: &str = r#"
public class Pauses {
    static double watch(int depth, long nanoseconds) {
        if (depth > 0) return watch(depth - 1, nanoseconds);
        long start = System.nanoTime(), last = start, paused = 0;
        for (long time = start; time - start < nanoseconds; last = time, time = System.nanoTime())
            if (time - last > 1000) paused += time - last;
        return 100.0 * paused / (last - start);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 300; i++) watch(50, 1_000_000);
        System.err.println("paused " + watch(50, 1_000_000_000));
    }
}
"#;

pub(in crate::bench) fn run(bench: &Bench) -> Result<()> {
    fs::write(bench.folder.join("Pauses.java"), PAUSES)?;
    let jdk = jdk()?;
    let java = jdk.join("bin/java");
    measure(&mut bench.command(jdk.join("bin/javac"), "Pauses.java"))?;
    let mut commands = [bench.command(java.clone(), "Pauses"), bench.perfuse("record -F 999 --")];
    commands[1].arg(&java).arg("Pauses");
    let [bare, recorded] = paused(commands)?;
    let detail = format!("after taking off a bare {bare:.2}%");
    figure("slowdown of Java at 999 Hz, %", recorded - bare, Goal::AtMost(3.0), &detail);

    let usage = measure(bench.perfuse("record -F 999 --").args(bench.javac()?))?;
    let detail = format!("it takes {:.2} s of CPU, javac {:.2} s", usage.own_cpu, usage.cpu - usage.own_cpu);
    figure("recorder's memory on javac, MB", usage.private, Goal::AtMost(100.0), &detail);
    Ok(())
}
