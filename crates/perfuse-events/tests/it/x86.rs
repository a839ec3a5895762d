//! Encodings for CPUs that libpfm4 is told to assume.
#![allow(unsafe_code, reason = "sets a variable of the environment")]

use perfuse::ErrorKind;
use perfuse::event::{Catalog, Category};
use std::fs;

const LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/libpfm.so.4";

fn forced(pmu: &str) -> Catalog {
    // SAFETY: a test is the only thread of its process.
    unsafe { std::env::set_var("LIBPFM_FORCE_PMU", pmu) };
    fs::create_dir_all("pmus/cpu/format").unwrap();
    fs::write("pmus/cpu/type", "4\n").unwrap();
    fs::write("pmus/cpu/format/cmask", "config:24-31\n").unwrap();
    perfuse_events::catalog().with_pmus("pmus")
}

#[track_caller]
fn encoded(catalog: &Catalog, text: &str) -> (u32, u64, u64) {
    let event = catalog.parse(text).unwrap();
    let [encoding] = event.encodings() else { panic!("{event:?}") };
    (encoding.attr().type_, encoding.attr().config, encoding.attr().config1)
}

#[testkit::test(File(LIBRARY))]
fn skylake_names_encode() {
    let catalog = forced("skl");
    assert_eq!(encoded(&catalog, "mem_load_retired.l3_miss"), (4, 0x20d1, 0));
    assert_eq!(encoded(&catalog, "MEM_LOAD_RETIRED.L1_HIT"), (4, 0x01d1, 0));
    assert_eq!(encoded(&catalog, "cycle_activity.stalls_total"), (4, 0x0400_04a3, 0));
    assert_eq!(encoded(&catalog, "frontend_retired.dsb_miss"), (4, 0x01c6, 0x11));
    assert_eq!(encoded(&catalog, "cpu/mem_load_retired.l3_miss,cmask=2/"), (4, 0x0200_20d1, 0));
    assert_eq!(encoded(&catalog, "mem_load_retired.l3_miss/cmask=2/"), (4, 0x0200_20d1, 0));

    let attr = catalog.parse("mem_load_retired.l3_miss:upp").unwrap().encodings()[0].attr();
    assert_eq!((attr.exclude_user(), attr.exclude_kernel(), attr.precise_ip()), (false, true, 2));
    assert!(!catalog.parse("mem_load_retired.l3_miss").unwrap().encodings()[0].attr().exclude_kernel());
}

#[testkit::test(File(LIBRARY))]
fn zen_names_encode() {
    let catalog = forced("amd64_fam17h_zen2");
    assert_eq!(encoded(&catalog, "ls_dispatch.ld_dispatch"), (4, 0x0129, 0));
    assert_eq!(encoded(&catalog, "retired_instructions"), (4, 0xc0, 0));
    assert_eq!(catalog.parse("mem_load_retired.l3_miss").unwrap_err().kind(), ErrorKind::UnknownEvent);
}

#[testkit::test(File(LIBRARY))]
fn names_are_listed_and_suggested() {
    let catalog = forced("skl");
    let list = catalog.list(Category::Vendor).unwrap();
    let loads: Vec<_> = list.iter().filter(|listing| listing.matches("mem_load_retired.*")).collect();
    assert!(list.len() > 200 && loads.len() >= 6, "{} {}", list.len(), loads.len());
    for listing in loads {
        assert_eq!(encoded(&catalog, &listing.name).1 & 0xff, 0xd1);
        assert!(!listing.description.is_empty());
    }
    let error = catalog.parse("mem_load_retired.l3_mis").unwrap_err();
    assert!(error.to_string().contains("did you mean mem_load_retired.l3_miss"), "{error}");
    assert!(catalog.parse("mem_load_retired.l3_miss.u").unwrap_err().to_string().contains("after a colon"));
}
