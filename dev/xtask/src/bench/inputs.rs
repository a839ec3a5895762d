//! The programs that benchmarks profile, and the recording that they read.

use super::{Bench, measure};
use crate::process::{self, cargo, command, root};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) const PYTHON: &str = "
import json, re, time
rows = [{'id': n, 'name': f'row {n * 7919 % 10007}', 'tags': [str(n % k) for k in range(2, 9)]} for n in range(20000)]
while time.process_time() < 5:
    text = json.dumps(sorted(rows, key=lambda row: row['name']))
    re.findall(r'row (\\d+)', text)
    json.loads(text)
";

impl Bench {
    /// About five seconds each of python3, xz, cc1 and rustc: the name and the command line, to be run in the folder.
    pub(super) fn real_programs(&self) -> Result<[(&'static str, Vec<String>); 4]> {
        let output = |line: &str| anyhow::Ok(process::read(&mut command(line))?.trim().to_owned());
        let line = |text: String| text.split_whitespace().map(String::from).collect();
        let cc1 = output("cc -print-prog-name=cc1")?;
        fs::write(self.folder.join("rows.py"), PYTHON)?;
        fs::write(self.folder.join("bytes"), fs::read(&cc1)?.get(..14_000_000).context("cc1 is too small")?)?;
        let compressor = source_of("zstd-sys")?.join("zstd/lib/compress/zstd_compress.c");
        process::run(command("cc -E -o compress.i").arg(compressor).current_dir(&self.folder))?;
        let rustc = format!("{}/bin/rustc", output("rustc --print sysroot")?);
        let regex = source_of("regex-syntax")?.join("src/lib.rs");
        Ok([
            ("python3", line("/usr/bin/python3 rows.py".into())),
            ("xz", line("xz -6 -T1 --keep --force bytes".into())),
            ("cc1", line(format!("{cc1} -quiet -O2 -fpreprocessed compress.i -o compress.s"))),
            (
                "rustc",
                line(format!("{rustc} -O --edition=2021 --crate-type=lib --cap-lints=allow {}", regex.display())),
            ),
        ])
    }

    /// A Rust program with debug info and frame pointers, which parses Rust with `syn`. Its last two arguments, which
    /// the caller adds, are the CPU seconds of each thread and the number of threads.
    pub(super) fn rust_program(&self) -> Result<Vec<String>> {
        let mut build =
            cargo("build --release -p parser --config profile.release.debug=true --target-dir target/parser");
        let built = process::build(build.env("RUSTFLAGS", "-Cforce-frame-pointers=yes"))?;
        let paths =
            [&built.first().context("no parser was built")?.path, &source_of("regex-syntax")?.join("src/ast/parse.rs")];
        Ok(paths.map(|path| path.display().to_string()).into())
    }

    /// The command line of javac on a package of the JDK's own.
    pub(super) fn javac(&self) -> Result<Vec<String>> {
        let (jdk, package) = (jdk()?, "java.base/java/util/concurrent");
        measure(self.command(jdk.join("bin/jar"), "xf").arg(jdk.join("lib/src.zip")).arg(package))?;
        let files = fs::read_dir(self.folder.join(package))?.flatten().map(|entry| entry.path());
        let mut line = vec![jdk.join("bin/javac").display().to_string()];
        line.extend(["--patch-module", "java.base=java.base", "-d", "classes"].map(String::from));
        line.extend(files.filter(|path| path.is_file()).map(|path| path.display().to_string()));
        Ok(line)
    }

    /// Makes a program of this name in the folder, from C.
    pub(super) fn compile(&self, name: &str, source: &str) -> Result<()> {
        fs::write(self.folder.join(format!("{name}.c")), source)?;
        measure(&mut self.tool(&format!("cc -O2 -g -pthread {name}.c -o {name}"))?).map(drop)
    }

    /// The program of [`testkit::SPLIT_C`].
    pub(super) fn split(&self, flags: &str) -> Result<PathBuf> {
        fs::write(self.folder.join("split.c"), testkit::SPLIT_C)?;
        measure(&mut self.tool(&format!("cc -O2 -g -pthread {flags} split.c -o split"))?)?;
        Ok(self.folder.join("split"))
    }

    /// About a million frame-pointer samples of [`rust_program`](Self::rust_program), recorded by perf.
    pub(super) fn million_samples(&self) -> Result<PathBuf> {
        let (file, program) = (root().join("target/bench/million.data"), self.rust_program()?);
        let modified = |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok();
        if modified(&file) < modified(Path::new(&program[0])) {
            let mut perf = self.tool("perf record -g -e cpu-clock -F 25000 -m 4096 --no-bpf-event -o million.data")?;
            measure(perf.args(&program).args(["21", "2"]))?;
            fs::rename(self.folder.join("million.data"), &file)?;
        }
        Ok(file)
    }
}

pub(super) fn jdk() -> Result<PathBuf> {
    let java = testkit::which("java-21").context("java-21 is missing: run `cargo xtask setup`")?.canonicalize()?;
    Ok(java.ancestors().nth(2).context("no JDK")?.into())
}

/// Where cargo has unpacked one of our dependencies.
pub(super) fn source_of(name: &str) -> Result<PathBuf> {
    let metadata: Value = serde_json::from_str(&process::read(&mut cargo("metadata --quiet --format-version 1"))?)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    Ok(Path::new(manifest.with_context(|| format!("{name} is no dependency"))?).with_file_name(""))
}
