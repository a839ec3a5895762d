//! `perfuse doctor`.

mod checks;

use crate::{failure::Outcome, output::Output};
use checks::{Check, Verdict};
use perfuse::doubt::{self, Doubt};
use perfuse::{records::Printable, system};
use std::{io::Write, path::PathBuf, process::ExitCode};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The form of the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the findings here, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(serde::Serialize)]
struct Findings {
    kernel: Option<String>,
    arch: &'static str,
    online_cpus: Vec<u32>,
    virtual_machine: bool,
    perf_event_paranoid: Option<i32>,
    capabilities: Vec<String>,
    checks: Vec<Check>,
    /// One for each check that does not work in full.
    notes: Vec<String>,
    doubts: Vec<Doubt>,
}

pub(crate) fn run(args: Args) -> Outcome {
    use system::Capability::*;
    let mut out = Output::or_stdout(args.output.as_deref())?;
    let held = [Perfmon, SysAdmin, SysPtrace, IpcLock, Syslog].into_iter().filter(|&one| system::has_capability(one));
    let checks = checks::all();
    let doubts: Vec<Doubt> = checks.iter().filter_map(Check::doubt).collect();
    let findings = Findings {
        kernel: system::kernel_release(),
        arch: std::env::consts::ARCH,
        online_cpus: system::online_cpus().unwrap_or_default(),
        virtual_machine: system::is_virtual_machine(),
        perf_event_paranoid: system::paranoid(),
        capabilities: held.map(|capability| capability.to_string()).collect(),
        checks,
        notes: doubt::notes(&doubts),
        doubts,
    };
    match args.format {
        Format::Text => write_text(&mut out, &findings)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string(&findings)?)?,
    }
    out.finish().map(|()| ExitCode::SUCCESS)
}

fn write_text(out: &mut Output, findings: &Findings) -> std::io::Result<()> {
    let kernel = Printable(findings.kernel.as_deref().unwrap_or("of unknown version"));
    let machine = if findings.virtual_machine { ", in a virtual machine" } else { "" };
    let cpus = system::format_cpu_list(&findings.online_cpus);
    writeln!(out, "Linux {kernel} on {}{machine}; CPUs {cpus}", findings.arch)?;
    let level = findings.perf_event_paranoid.map_or("unknown".into(), |level| level.to_string());
    let held = if findings.capabilities.is_empty() { "none".into() } else { findings.capabilities.join(", ") };
    writeln!(out, "kernel.perf_event_paranoid is {level}; capabilities: {held}\n")?;
    for check in &findings.checks {
        let word = match check.status {
            Verdict::Works => "yes",
            Verdict::Limited => "partly",
            Verdict::Fails => "no",
        };
        writeln!(out, "{word:>6}  {:18}  {}", check.name, Printable(check.detail.as_str()))?;
    }
    Ok(())
}
