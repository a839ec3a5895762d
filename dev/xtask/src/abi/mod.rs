//! `perfuse-sys` against what C compilers make of each architecture's own kernel headers.

mod compiler;
mod facts;

use anyhow::{Result, ensure};
use compiler::{Compiler, TARGETS};
use facts::Fact;
use perfuse_sys::{Arch, tables};
use std::collections::BTreeSet;
use std::path::Path;

/// `headers` is an unpacked `linux-libc-dev`.
pub(crate) fn run(headers: &Path) -> Result<()> {
    for arch in Arch::ALL {
        ensure!(TARGETS.iter().any(|target| target.arch == *arch), "no compiler checks {arch:?}");
    }
    let mut failures = 0;
    for target in TARGETS {
        let compiler = Compiler::new(target, headers)?;
        let source = compiler.preprocessed()?;
        ensure!(definitions(&source).count() >= tables::LAYOUTS.len(), "{}: the structs were not found", target.name);
        let mut faults = missing_names(target.arch, &source);
        let facts = facts::of(target.arch, target.order);
        let values = compiler.evaluate(&facts)?;
        faults.extend(facts.iter().zip(&values).filter_map(|(fact, value)| difference(fact, value)));
        println!("abi {:<34} {} facts, {} wrong", target.name, facts.len(), faults.len());
        faults.iter().for_each(|fault| println!("  {fault}"));
        failures += faults.len();
    }
    ensure!(failures == 0, "perfuse-sys differs from the headers in {failures} places");
    Ok(())
}

fn difference(fact: &Fact, compiled: &[u8]) -> Option<String> {
    let Fact { value, bytes, .. } = fact;
    (bytes != compiled).then(|| format!("{value}: C has {compiled:02x?}, we have {bytes:02x?}"))
}

/// The `PERF_` names and the fields in the preprocessed headers that the tables lack.
fn missing_names(arch: Arch, source: &str) -> Vec<String> {
    // A macro with arguments, which shifts a `PERF_MEM_*` value to its place; `perf_mem_data_src` does the reverse.
    let source: Vec<_> = source.lines().filter(|line| !line.starts_with("#define PERF_MEM_S(")).collect();
    let source = source.join("\n");
    let known: BTreeSet<_> = tables::constants(arch).map(|constant| constant.0).collect();
    let is_ours =
        |word: &&str| word.starts_with("PERF_") || word.starts_with("HW_BREAKPOINT_") || word.ends_with("_NS_INDEX");
    let mut missing: BTreeSet<_> =
        words(&source).filter(is_ours).filter(|name| !known.contains(name)).map(String::from).collect();

    for (name, body) in definitions(&source) {
        let Some(layout) = tables::LAYOUTS.iter().find(|layout| layout.name == name) else {
            missing.insert(name.into());
            continue;
        };
        let fields = layout.fields.iter().copied().flatten().map(|field| field.0);
        let bits = layout.words.iter().flat_map(|word| word.1).map(|bits| bits.0);
        let known: BTreeSet<_> = fields.chain(bits).map(facts::c_name).collect();
        let is_field = |word: &&str| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && !["struct", "union", "reserved", "mem_rsvd", "cap_____res"].contains(word)
        };
        missing.extend(
            words(body).filter(is_field).filter(|word| !known.contains(word)).map(|word| format!("{name}.{word}")),
        );
    }
    missing.into_iter().map(|name| format!("{name}: the header has it, we do not")).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// The type and body of each `struct perf_…` and `union perf_…`, which end at a brace in the first column.
fn definitions(source: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts = source.match_indices("\nstruct perf_").chain(source.match_indices("\nunion perf_"));
    starts.filter_map(|(at, _)| source[at + 1..].split_once("\n};")?.0.split_once(" {"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_names_fields_and_structs_are_noticed() {
        let header = "\n#define PERF_TYPE_RAW 4\nenum { PERF_NEW };\nstruct perf_event_header {\n __u32 type;\n __u8 extra:1;\n};\nunion perf_new {\n};";
        let missing = missing_names(Arch::X86, header);
        let names: Vec<_> = missing.iter().filter_map(|line| line.split(':').next()).collect();
        assert_eq!(names, ["PERF_NEW", "struct perf_event_header.extra", "union perf_new"]);
    }
}
