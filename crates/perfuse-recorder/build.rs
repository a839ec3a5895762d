//! Compiles `preload/`, the library that samples a program's allocations. Without it, the file stays empty.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=preload");
    let variable = |name| env::var(name).unwrap_or_default();
    let library = PathBuf::from(variable("OUT_DIR")).join("preload.so");
    let is_supported = ["x86_64", "aarch64"].contains(&&*variable("CARGO_CFG_TARGET_ARCH"))
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "64";
    if !is_supported || env::var_os("CARGO_FEATURE_HEAP").is_none() {
        return fs::write(library, "").expect("Cargo has made the folder");
    }

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=perfuse_heap"]);
    rustc.args(["-Copt-level=3", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=debuginfo"]);
    // The recorder unwinds through it, and so do exceptions that an allocator throws.
    rustc.args(["-Cforce-unwind-tables=yes", "-Cforce-frame-pointers=yes", "-Ctarget-feature=-crt-static"]);
    rustc.args(["--target", &variable("TARGET"), "-o"]).arg(library);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    // Flags such as a sanitizer's must not reach code that runs inside `malloc`.
    let finds_tools = |flag: &&str| flag.starts_with("--sysroot=") || flag.starts_with("-Clinker=");
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(finds_tools));
    assert!(rustc.status().is_ok_and(|status| status.success()), "{rustc:?} failed");
}
