//! What recording costs a JVM, and the recorder.

use crate::bench::Bench;
use crate::bench::measure::measure;
use crate::bench::overhead::paused;
use anyhow::{Context, Result};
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
    let java = testkit::which("java-21").context("java-21 is missing: run `cargo xtask setup`")?.canonicalize()?;
    let jdk = java.ancestors().nth(2).context("no JDK")?;
    measure(&mut bench.command(jdk.join("bin/javac"), "Pauses.java"))?;
    let mut commands = [bench.command(java.clone(), "Pauses"), bench.perfuse("record -F 999 --")];
    commands[1].arg(&java).arg("Pauses");
    let [bare, recorded] = paused(commands)?;
    let detail = format!("after taking off a bare {bare:.2}%");
    figure("slowdown of Java at 999 Hz, %", recorded - bare, Goal::AtMost(3.0), &detail);

    let package = "java.base/java/util/concurrent";
    measure(bench.command(jdk.join("bin/jar"), "xf").arg(jdk.join("lib/src.zip")).arg(package))?;
    let files = fs::read_dir(bench.folder.join(package))?.flatten().map(|entry| entry.path());
    let mut recorder = bench.perfuse("record -F 999 --");
    recorder.arg(jdk.join("bin/javac")).args(["--patch-module", "java.base=java.base", "-d", "classes"]);
    let usage = measure(recorder.args(files.filter(|path| path.is_file())))?;
    let detail = format!("it takes {:.2} s of CPU, javac {:.2} s", usage.own_cpu, usage.cpu - usage.own_cpu);
    figure("recorder's memory on javac, MB", usage.private, Goal::AtMost(100.0), &detail);
    Ok(())
}
