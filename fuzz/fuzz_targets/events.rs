//! The input is the argument of `-e`, on a made-up machine. It must give events, or a message that is safe to print.

#![no_main]

use perfuse::event::Catalog;
use std::sync::LazyLock;
use std::{env, fs};

const MACHINE: &[(&str, &str)] = &[
    ("pmus/cpu_core/type", "4"),
    ("pmus/cpu_core/cpus", "0-3"),
    ("pmus/cpu_core/format/event", "config:0-7,32-35"),
    ("pmus/cpu_core/format/ldlat", "config1:0-63"),
    ("pmus/cpu_core/events/loads", "event=0xcd,ldlat=?"),
    ("pmus/cpu_core/events/slots", "config=0x400"),
    ("pmus/cpu_core/events/topdown-retiring", "config=0x8000"),
    ("pmus/cpu_atom/type", "8"),
    ("pmus/cpu_atom/cpus", "4-7"),
    ("pmus/cpu_atom/format/event", "config:0-7"),
    ("pmus/kprobe/type", "6"),
    ("pmus/kprobe/format/retprobe", "config:0"),
    ("pmus/uprobe/type", "7"),
    ("pmus/uprobe/format/retprobe", "config:0"),
    ("tracefs/events/sched/tick/id", "9"),
    ("tracefs/events/sched/tick/format", "name: tick\nID: 9\nformat:\n\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n"),
];

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let root = env::temp_dir().join(format!("perfuse-fuzz-{}", std::process::id()));
    for (name, text) in MACHINE {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
    }
    Catalog::new().with_pmus(root.join("pmus")).with_tracefs(root.join("tracefs"))
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A probe with a path would open whatever file or device the fuzzer names.
    if text.contains("probe:") && text.contains('/') {
        return;
    }
    match CATALOG.parse_list(text) {
        Ok(groups) => {
            assert!(groups.iter().flat_map(|group| group.events()).all(|event| !event.encodings().is_empty()))
        }
        Err(error) => assert!(!error.to_string().contains('\x1b')),
    }
});
