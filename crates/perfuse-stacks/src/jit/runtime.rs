//! The runtimes that we know, and how each is made to list its code.

/// A runtime whose way of listing its code we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Runtime {
    Node,
    Deno,
    Java,
    DotNet,
    Python,
    Ruby,
    Erlang,
}

impl Runtime {
    /// Recognizes one by a file that it maps.
    pub(crate) fn of(file_name: &[u8]) -> Option<Self> {
        let stem =
            file_name.strip_prefix(b"lib").unwrap_or(file_name).split(|byte| !byte.is_ascii_alphabetic()).next()?;
        Some(match stem {
            b"node" | b"nodejs" => Self::Node,
            b"deno" => Self::Deno,
            b"jvm" => Self::Java,
            b"coreclr" => Self::DotNet,
            b"python" => Self::Python,
            b"ruby" => Self::Ruby,
            b"beam" => Self::Erlang,
            _ => return None,
        })
    }

    pub(crate) fn hint(runtime: Option<Self>) -> &'static str {
        match runtime {
            Some(Self::Node) => "start node with --perf-basic-prof (or --perf-prof)",
            Some(Self::Deno) => "start deno with --v8-flags=--perf-basic-prof",
            Some(Self::Java) => {
                "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer, or \
                 run `jcmd PID Compiler.perfmap` while it runs"
            }
            Some(Self::DotNet) => "start dotnet with DOTNET_PerfMapEnabled=1",
            Some(Self::Python) => "start python with -X perf",
            Some(Self::Ruby) => "start ruby with --yjit-perf",
            Some(Self::Erlang) => "start erl with +JPperf true",
            None => "have its runtime write /tmp/perf-PID.map or a jitdump",
        }
    }
}
