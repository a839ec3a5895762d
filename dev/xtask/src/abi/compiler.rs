//! Asking a cross compiler for the bytes of constants.

use super::facts::Fact;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};
use perfuse_sys::Arch::{self, *};
use perfuse_sys::ByteOrder::{self, Big, Little};
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

pub(super) struct Target {
    /// A triple for clang; for HPPA, which clang lacks, the prefix of gcc.
    pub(super) name: &'static str,
    pub(super) arch: Arch,
    pub(super) order: ByteOrder,
    /// The kernel's name for the architecture.
    folder: &'static str,
}

const fn target(name: &'static str, arch: Arch, order: ByteOrder, folder: &'static str) -> Target {
    Target { name, arch, order, folder }
}

pub(super) const TARGETS: &[Target] = &[
    target("i686-linux-gnu", X86, Little, "x86"),
    target("x86_64-linux-gnu", X86_64, Little, "x86"),
    target("x86_64-linux-gnux32", X32, Little, "x86"),
    target("armv7-linux-gnueabihf", Arm, Little, "arm"),
    target("armebv7-linux-gnueabihf", Arm, Big, "arm"),
    target("aarch64-linux-gnu", Aarch64, Little, "arm64"),
    target("aarch64_be-linux-gnu", Aarch64, Big, "arm64"),
    target("hppa-linux-gnu", Hppa, Big, "parisc"),
    target("mips-linux-gnu", MipsO32, Big, "mips"),
    target("mipsel-linux-gnu", MipsO32, Little, "mips"),
    target("mips64-linux-gnuabin32", MipsN32, Big, "mips"),
    target("mips64el-linux-gnuabin32", MipsN32, Little, "mips"),
    target("mips64-linux-gnuabi64", MipsN64, Big, "mips"),
    target("mips64el-linux-gnuabi64", MipsN64, Little, "mips"),
    target("powerpc-linux-gnu", PowerPc, Big, "powerpc"),
    target("powerpcle-linux-gnu", PowerPc, Little, "powerpc"),
    target("powerpc64-linux-gnu", PowerPc64, Big, "powerpc"),
    target("powerpc64le-linux-gnu", PowerPc64, Little, "powerpc"),
    target("riscv32-linux-gnu", RiscV32, Little, "riscv"),
    target("riscv64-linux-gnu", RiscV64, Little, "riscv"),
    target("s390x-linux-gnu", S390x, Big, "s390"),
    target("sparc-linux-gnu", Sparc, Big, "sparc"),
    target("sparc64-linux-gnu", Sparc64, Big, "sparc"),
    target("loongarch64-linux-gnu", LoongArch64, Little, "loongarch"),
];

pub(super) struct Compiler<'a> {
    target: &'a Target,
    includes: [PathBuf; 2],
    prelude: String,
    folder: tempfile::TempDir,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(target: &'a Target, headers: &Path) -> Result<Self> {
        let includes = [headers.join("usr/lib/linux/uapi").join(target.folder), headers.join("usr/include")];
        let own = ["asm/perf_regs.h", "asm/perf_event.h"].into_iter().filter(|name| includes[0].join(name).exists());
        let common = ["linux/perf_event.h", "linux/hw_breakpoint.h", "linux/prctl.h", "asm/unistd.h"];
        let prelude = common.into_iter().chain(own).map(|name| format!("#include <{name}>\n")).collect();
        Ok(Self { target, includes, prelude, folder: tempfile::tempdir()? })
    }

    /// The headers without comments and with their macros.
    pub(super) fn preprocessed(&self) -> Result<String> {
        Ok(String::from_utf8(self.compile(&["-E", "-P", "-dD"], "")?)?)
    }

    /// The bytes of each fact's value.
    pub(super) fn evaluate(&self, facts: &[Fact]) -> Result<Vec<Vec<u8>>> {
        let define = |(index, Fact { c_type, value, .. }): (usize, &Fact)| {
            format!("__attribute__((section(\".facts\"))) const {c_type} fact_{index} = {value};\n")
        };
        let bytes = self.compile(&["-c"], &facts.iter().enumerate().map(define).collect::<String>())?;
        let object = object::File::parse(&*bytes)?;
        let data = object.section_by_name(".facts").context("the object has no facts")?.data()?;
        let mut values = vec![Vec::new(); facts.len()];
        for symbol in object.symbols() {
            if let Some(index) = symbol.name()?.strip_prefix("fact_") {
                values[index.parse::<usize>()?] = data[symbol.address() as usize..][..symbol.size() as usize].into();
            }
        }
        Ok(values)
    }

    fn compile(&self, flags: &[&str], source: &str) -> Result<Vec<u8>> {
        let name = self.target.name;
        let (input, output) = (self.folder.path().join("facts.c"), self.folder.path().join("output"));
        fs::write(&input, format!("{}{source}", self.prelude))?;
        let mut command =
            Command::new(if self.target.arch == Hppa { format!("{name}-gcc") } else { "clang-19".into() });
        if self.target.arch != Hppa {
            command.arg(format!("--target={name}"));
        }
        command.args(["-ffreestanding", "-nostdinc"]).args(flags).arg(&input).arg("-o").arg(&output);
        for include in &self.includes {
            command.arg("-I").arg(include);
        }
        let done = command.output().with_context(|| format!("cannot run {command:?}"))?;
        ensure!(done.status.success(), "{name}: {}", String::from_utf8_lossy(&done.stderr));
        Ok(fs::read(output)?)
    }
}
