//! Made-up sysfs trees, shaped like those of real machines.

use super::{attr, names, refused, tree};
use perfuse::ErrorKind::*;
use perfuse::event::{Catalog, Category, Hardware};

fn machine(files: &str) -> Catalog {
    tree("pmus", files);
    Catalog::new().with_pmus("pmus").with_tracefs("none")
}

/// Each encoding as `PMU TYPE CONFIG CPUS`.
#[track_caller]
fn parts(catalog: &Catalog, text: &str) -> Vec<String> {
    let event = catalog.parse(text).unwrap();
    let parts = event.encodings().iter().map(|part| {
        let cpus = part.cpus().map_or("all".into(), perfuse::system::format_cpu_list);
        let reach = if part.is_core_type() {
            " type"
        } else if part.is_uncore() {
            " uncore"
        } else {
            ""
        };
        format!("{} {} {:#x} {cpus}{reach}", part.pmu().unwrap_or("-"), part.attr().type_, part.attr().config)
    });
    parts.collect()
}

const INTEL_HYBRID: &str = "
    cpu_core/type 4
    cpu_core/cpus 0-11
    cpu_core/caps/max_precise 3
    cpu_core/format/event config:0-7
    cpu_core/format/umask config:8-15
    cpu_core/format/inv config:23
    cpu_core/format/ldlat config1:0-15
    cpu_core/events/instructions event=0xc0
    cpu_core/events/mem-loads event=0xcd,umask=0x1,ldlat=3
    cpu_core/events/slots event=0x00,umask=0x4
    cpu_atom/type 10
    cpu_atom/cpus 12-19
    cpu_atom/caps/max_precise 2
    cpu_atom/format/event config:0-7
    cpu_atom/format/umask config:8-15
    cpu_atom/format/ldlat config1:0-15
    cpu_atom/events/mem-loads event=0xd0,umask=0x5,ldlat=3
    power/type 30
    power/cpumask 0
    power/format/event config:0-7
    power/events/energy-pkg event=0x02
    power/events/energy-pkg.scale 2.3283064365386962890625e-10
    power/events/energy-pkg.unit Joules
    uncore_imc_0/type 20
    uncore_imc_0/cpumask 0,10
    uncore_imc_0/format/event config:0-7
    uncore_imc_0/events/clockticks event=0xff
    uncore_imc_1/type 21
    uncore_imc_1/cpumask 0,10
    uncore_imc_1/format/event config:0-7
    uncore_imc_1/events/clockticks event=0xff
    uncore_clock/type 22
    uncore_clock/cpumask 0
    uncore_clock/format/event config:0-7
    uncore_clock/events/clockticks event=0xff";

#[testkit::test]
fn a_hybrid_cpu_counts_on_every_type_of_core() {
    let intel = machine(INTEL_HYBRID);
    let both = |atom, core| [format!("cpu_atom {atom} 12-19 type"), format!("cpu_core {core} 0-11 type")];
    assert_eq!(parts(&intel, "instructions"), both("0 0xa00000001", "0 0x400000001"));
    assert_eq!(parts(&intel, "LLC-load-misses"), both("3 0xa00010002", "3 0x400010002"));
    assert_eq!(parts(&intel, "r1c2"), both("10 0x1c2", "4 0x1c2"));
    assert_eq!(parts(&intel, "mem-loads"), both("10 0x5d0", "4 0x1cd"));
    assert_eq!(parts(&intel, "cpu/event=0x3c/"), both("10 0x3c", "4 0x3c"));
    assert_eq!(parts(&intel, "slots"), ["cpu_core 4 0x400 0-11 type"]);
    assert_eq!(parts(&intel, "cpu_atom/cycles/"), ["cpu_atom 0 0xa00000000 12-19 type"]);
    assert_eq!(parts(&intel, "cpu_atom/r1c2/"), ["cpu_atom 10 0x1c2 12-19 type"]);
    assert_eq!(parts(&intel, "page-faults"), ["- 1 0x2 all"]);
    assert!(intel.parse("cpu_core/instructions/u").unwrap().is_hardware(Hardware::Instructions));
    let precise: Vec<_> =
        intel.parse("cycles:P").unwrap().encodings().iter().map(|part| part.attr().precise_ip()).collect();
    assert_eq!(precise, [2, 3]);

    tree("pmus", "cpu_atom/cpus \"\"");
    assert_eq!(parts(&intel, "cycles"), ["cpu_core 0 0x400000000 0-11 type"]);
}

#[testkit::test]
fn topdown_events_are_led_by_slots() {
    let intel = machine(INTEL_HYBRID);
    tree(
        "pmus",
        "cpu_core/events/topdown-retiring event=0x00,umask=0x80
         cpu_core/events/topdown-fe-bound event=0x00,umask=0x82
         cpu_atom/events/topdown-retiring event=0xc2,umask=0x0",
    );
    for (text, expected) in [
        ("topdown-retiring", "slots topdown-retiring"),
        ("topdown-retiring,cs,topdown-fe-bound", "slots topdown-retiring topdown-fe-bound | cs"),
        ("topdown-retiring,slots", "slots topdown-retiring"),
        ("{cycles,topdown-fe-bound},cycles", "slots cycles topdown-fe-bound | cycles"),
        ("{topdown-fe-bound,slots}", "slots topdown-fe-bound"),
        ("cpu_core/r8200/", "slots cpu_core/r8200/"),
        ("topdown-retiring:u,topdown-fe-bound", "slots:u topdown-retiring:u | slots topdown-fe-bound"),
        ("cpu_atom/topdown-retiring/,slots", "cpu_atom/topdown-retiring/ | slots"),
    ] {
        let groups: Vec<_> = names(&intel, text).iter().map(|group| group.join(" ")).collect();
        assert_eq!(groups.join(" | "), expected);
    }
    let groups = intel.parse_list("topdown-retiring:u").unwrap();
    let [leader] = groups[0].events()[0].encodings() else { panic!("{groups:?}") };
    assert_eq!((leader.pmu(), leader.attr().config, leader.attr().exclude_kernel()), (Some("cpu_core"), 0x400, true));

    std::fs::remove_file("pmus/cpu_core/events/slots").unwrap();
    assert_eq!(names(&intel, "topdown-retiring"), [["topdown-retiring"]]);
}

#[testkit::test]
fn terms_override_an_alias_in_either_order() {
    let intel = machine(INTEL_HYBRID);
    for text in ["cpu_core/mem-loads,ldlat=30,inv/", "cpu_core/inv=1,ldlat=0x1e,event=MEM-LOADS/"] {
        assert_eq!((attr(&intel, text).config, attr(&intel, text).config1), (0x80_01cd, 30), "{text}");
    }
    refused(&intel, "cpu_core/event=§0x100/", EventSyntax, "0xff at most");
    refused(&intel, "cpu_core/event=1,§umsk=1/", UnknownEvent, "did you mean umask");
    refused(&intel, "cpu_core/§mem-load/", UnknownEvent, "did you mean mem-loads");
    refused(&intel, "cpu_core/slots,§mem-loads/", EventSyntax, "second event");
    refused(&intel, "cpu/event=1,§inv/", UnknownEvent, "cpu_atom has no");
}

#[testkit::test]
fn units_outside_the_cores_have_masks_scales_and_instances() {
    let intel = machine(INTEL_HYBRID);
    for text in ["power/energy-pkg/", "energy-pkg"] {
        let energy = intel.parse(text).unwrap();
        assert_eq!((energy.scale(), energy.unit()), (Some(1.0 / (1_u64 << 32) as f64), Some("Joules")));
        assert_eq!(parts(&intel, text), ["power 30 0x2 0 uncore"]);
    }
    for text in ["imc/clockticks/", "uncore_imc/event=0xff/", "uncore_imc_*/clockticks/"] {
        assert_eq!(parts(&intel, text), ["uncore_imc_0 20 0xff 0,10 uncore", "uncore_imc_1 21 0xff 0,10 uncore"]);
    }
    assert_eq!(parts(&intel, "uncore_imc_1/clockticks/"), ["uncore_imc_1 21 0xff 0,10 uncore"]);
    refused(&intel, "§clockticks", UnknownEvent, "different kinds");

    let listed: Vec<_> = intel.list(Category::Pmu).unwrap().into_iter().map(|listing| listing.name).collect();
    assert_eq!(listed[4..], ["power/energy-pkg/", "uncore_clock/clockticks/", "uncore_imc/clockticks/"]);
    assert!(listed.iter().all(|name| intel.parse(name).is_ok()));
}

#[testkit::test]
fn amd_splits_its_event_number() {
    let amd = machine(
        "cpu/type 4
         cpu/format/event config:0-7,32-35
         cpu/format/umask config:8-15
         amd_df/type 12
         amd_df/cpumask 0,64
         amd_df/format/event config:0-7,32-35,59-60
         ibs_op/type 11
         ibs_op/format/cnt_ctl config:19",
    );
    assert_eq!(parts(&amd, "cycles"), ["cpu 0 0x0 all"]);
    assert_eq!(parts(&amd, "cpu/event=0x28f,umask=3/"), ["cpu 4 0x20000038f all"]);
    assert_eq!(parts(&amd, "amd_df/event=0x2107/"), ["amd_df 12 0x1000000100000007 0,64 uncore"]);
    assert_eq!(parts(&amd, "ibs_op//"), ["ibs_op 11 0x0 all"]);
    assert_eq!(parts(&amd, "ibs_op/cnt_ctl/p"), ["ibs_op 11 0x80000 all"]);
    refused(&amd, "cpu/event=§0x1000/", EventSyntax, "0xfff at most");
}

#[testkit::test]
fn arm_has_clusters_parameters_and_a_third_word() {
    let arm = machine(
        "armv8_cortex_a53/type 8
         armv8_cortex_a53/cpus 0-3
         armv8_cortex_a53/format/event config:0-15
         armv8_cortex_a53/format/long config1:0
         armv8_cortex_a53/events/inst_retired event=0x0008
         armv8_cortex_a72/type 9
         armv8_cortex_a72/cpus 4,6
         armv8_cortex_a72/format/event config:0-15
         armv8_cortex_a72/events/inst_retired event=0x0008
         arm_spe_0/type 10
         arm_spe_0/cpumask 4,6
         arm_spe_0/format/inv_event_filter config3:0-63
         arm_cmn_0/type 11
         arm_cmn_0/cpumask 0
         arm_cmn_0/format/type config:0-15
         arm_cmn_0/format/wp_dev_sel config:48-50
         arm_cmn_0/format/broken config:70-2
         arm_cmn_0/events/watchpoint_up type=0x7770,wp_dev_sel=?
         arm_cmn_0/events/odd broken=1",
    );
    for text in ["instructions", "inst_retired", "r8"] {
        assert_eq!(parts(&arm, text), ["armv8_cortex_a53 8 0x8 0-3 type", "armv8_cortex_a72 9 0x8 4,6 type"]);
    }
    assert_eq!(attr(&arm, "armv8_cortex_a53/inst_retired,long/").config1, 1);
    assert_eq!(attr(&arm, "arm_spe/inv_event_filter=0xffffffffffffffff/").config3, u64::MAX);
    assert_eq!(parts(&arm, "arm_spe//"), ["arm_spe_0 10 0x0 4,6"]);
    assert_eq!(attr(&arm, "arm_cmn/watchpoint_up,wp_dev_sel=2/").config, 0x2_0000_0000_7770);
    refused(&arm, "arm_cmn/§watchpoint_up/", EventSyntax, "needs a value for wp_dev_sel");
    refused(&arm, "arm_cmn/§odd/", UnsupportedEvent, "broken=1");
}
