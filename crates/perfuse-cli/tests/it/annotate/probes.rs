//! A uprobe goes only where an instruction starts.

use super::*;
use perfuse::event::{Catalog, Probe};
use std::collections::BTreeSet;
use testkit::finish;

/// The offsets in the file at which objdump has the instructions of `loops` start.
fn starts() -> BTreeSet<u64> {
    let listing = sh("objdump --disassemble=loops --no-show-raw-insn --file-offsets loops");
    let hexadecimal = |text: &str| u64::from_str_radix(text.trim(), 16).ok();
    let (_, head) = listing.split_once("<loops> (File Offset: 0x").unwrap();
    let offset = hexadecimal(head.split(')').next().unwrap()).unwrap();
    let addresses: Vec<_> = head.lines().filter_map(|line| hexadecimal(line.split_once(":\t")?.0)).collect();
    addresses.iter().map(|address| address - addresses[0] + offset).collect()
}

#[testkit::test(Tool("cc"), Tool("objdump"), Tool("strip"), Arch(DISASSEMBLED), Native)]
fn exactly_the_starts_of_instructions_can_be_probed() {
    build_loops("-no-pie");
    sh("strip loops -o stripped; mkdir -p pmus/uprobe/format; echo 8 >pmus/uprobe/type");
    sh("echo config:0 >pmus/uprobe/format/retprobe");
    let catalog = Catalog::new().with_pmus("pmus");
    let starts = starts();
    let (&first, &last) = starts.first().zip(starts.last()).unwrap();
    assert!(starts.len() > 8, "{starts:?}");
    for at in first..=last {
        let in_function = format!("loops:loops+{:#x}", at - first);
        for place in [in_function, format!("loops:{at:#x}"), format!("stripped:{at:#x}")] {
            match catalog.parse(&format!("uprobe:{place}")) {
                Ok(_) => assert!(starts.contains(&at), "{place}"),
                Err(error) => assert!(!starts.contains(&at) && error.to_string().contains("inside an"), "{error}"),
            }
            assert_eq!(catalog.parse(&format!("uretprobe:{place}")).is_ok(), at == first, "{place}");
        }
    }
    sh("objcopy -R .eh_frame_hdr -R .eh_frame stripped bare");
    let error = Probe::user_at("bare", first).event().unwrap_err();
    assert!(error.to_string().contains("no symbol or unwind table"), "{error}");
}

#[testkit::test(Tool("cc"), Tool("objdump"), Uprobes, Arch(DISASSEMBLED), Native)]
fn a_probe_inside_an_instruction_is_refused_before_the_program_runs() {
    build_loops("");
    let starts = starts();
    let first = *starts.first().unwrap();
    let inside = (first..).find(|at| !starts.contains(at)).unwrap() - first;
    for command in ["stat", "record"] {
        let done = finish(&mut perfuse(&format!("{command} -e uprobe:./loops:loops+{inside} -- touch ran")));
        assert!(!done.status.success() && done.stderr.contains("inside an instruction"), "{done:?}");
    }
    assert!(!fs::exists("ran").unwrap());
    let second = starts.iter().nth(1).unwrap() - first;
    run(&mut perfuse(&format!("stat --format json -o counts.json -e uprobe:./loops:loops+{second} -- ./loops 20")));
    let counts = json(&fs::read_to_string("counts.json").unwrap());
    assert!(number(&counts["counters"][0]["value"]) > 0, "{counts}");
}
