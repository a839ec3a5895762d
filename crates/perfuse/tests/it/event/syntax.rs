//! The parser, on a made-up machine with a few tracepoints and no PMU.

use super::{attr, names, refused, tree};
use perfuse::ErrorKind::*;
use perfuse::event::*;

pub(super) fn catalog() -> Catalog {
    tree("pmus", "software/type 1");
    tree(
        "tracefs/events",
        "enable 0
         sched/enable 0
         sched/sched_switch/id 300
         sched/sched_switch/format name: sched_switch
         sched/sched_wakeup/id 301
         syscalls/sys_enter_read/id 700
         syscalls/sys_enter_write/id 701
         syscalls/sys_exit_read/id 702
         rbd/rbd_request/id 9
         odd/up/id 10",
    );
    Catalog::new().with_pmus("pmus").with_tracefs("tracefs")
}

#[testkit::test]
fn names_have_the_kernels_numbers() {
    let catalog = catalog();
    for (text, type_, config) in [
        ("cycles", 0, 0),
        ("branch-instructions", 0, 4),
        ("branch-misses", 0, 5),
        ("ref-cycles", 0, 9),
        ("cs", 1, 3),
        ("bpf-output", 1, 10),
        ("L1-dcache-load-misses", 3, 0x1_0000),
        ("LLC-stores", 3, 0x102),
        ("dtlb-prefetch-miss", 3, 0x1_0203),
        ("branch-loads", 3, 5),
        ("iTLB-misses", 3, 0x1_0004),
        ("r01c2", 4, 0x1c2),
        ("rffffffffffffffff", 4, u64::MAX),
        ("software/config=2/", 1, 2),
        ("sched:sched_switch", 2, 300),
        ("rbd:rbd_request", 2, 9),
        ("odd:up", 2, 10),
    ] {
        let attr = attr(&catalog, text);
        assert_eq!((attr.type_, attr.config), (type_, config), "{text}");
    }
    assert!(Hardware::ALL.iter().all(|&which| catalog.parse(which.name()).unwrap().is_hardware(which)));
    assert!(Software::ALL.iter().all(|&which| catalog.parse(which.name()).unwrap().is_software(which)));
    assert_eq!(Cache::all().filter(|&which| catalog.parse(&which.name()).unwrap().is_cache(which)).count(), 42);
}

#[testkit::test]
fn modifiers_set_their_bits() {
    let catalog = catalog();
    for (letters, expected) in [
        ("u", "kh"),
        ("k", "uh"),
        ("uk", "h"),
        ("ukh", ""),
        ("I", "I"),
        ("G", "H"),
        ("H", "G"),
        ("GH", ""),
        ("De", "De"),
        ("pp", "Gpp"),
        ("upppG", "khHppp"),
    ] {
        let a = attr(&catalog, &format!("cycles:{letters}"));
        let left_out = [a.exclude_user(), a.exclude_kernel(), a.exclude_hv(), a.exclude_idle(), a.exclude_guest()];
        let bits = left_out.into_iter().chain([a.exclude_host(), a.pinned(), a.exclusive()]);
        let set: String = bits.zip("ukhIGHDe".chars()).filter_map(|(on, letter)| on.then_some(letter)).collect();
        assert_eq!(set + &"p".repeat(a.precise_ip().into()), expected, "{letters}");
    }
    let explicit = ["cs", "cs:D", "cs:u", "cs:ukh"].map(|text| catalog.parse(text).unwrap().has_explicit_modes());
    assert_eq!(explicit, [false, false, true, true]);
}

#[testkit::test]
fn lists_groups_and_wildcards_expand() {
    let catalog = catalog();
    assert_eq!(
        names(&catalog, "cs:u, {cycles,r1:k}:uD,software/config=2,name='a, b'/u"),
        [vec!["cs:u"], vec!["cycles", "r1:k"], vec!["a, b"]]
    );
    assert_eq!(
        names(&catalog, "syscalls:sys_enter_*:u"),
        [["syscalls:sys_enter_read:u"], ["syscalls:sys_enter_write:u"]]
    );
    assert_eq!(names(&catalog, "{s*:*_[sw]*[ph]}"), [["sched:sched_switch", "sched:sched_wakeup"]]);

    let groups = catalog.parse_list("{cycles,r1:k}:uDW,{cs}").unwrap();
    let bits = |event: &Event| (event.encodings()[0].attr().exclude_kernel(), event.encodings()[0].attr().pinned());
    assert_eq!(groups[0].events().iter().map(bits).collect::<Vec<_>>(), [(true, true), (false, false)]);
    assert_eq!((groups[0].is_weak(), groups[1].is_weak()), (true, false));
    assert_eq!(catalog.parse("sched:*").unwrap_err().kind(), EventSyntax);
}

#[testkit::test]
fn terms_breakpoints_and_filters() {
    let catalog = catalog();
    let (period, freq) = (attr(&catalog, "sched:sched_switch/period=7/"), attr(&catalog, "cycles/freq=99/:u"));
    assert_eq!((period.sample_period, period.freq(), freq.sample_freq(), freq.freq()), (7, false, 99, true));
    for (text, length, access) in [("mem:0x1000", 4, 3), ("mem:4096/8:w:u", 8, 2), ("mem:0x1000/1:r/period=2/", 1, 1)] {
        let attr = attr(&catalog, text);
        assert_eq!((attr.type_, attr.bp_addr(), attr.bp_len(), attr.bp_type), (5, 0x1000, length, access), "{text}");
    }
    for breakpoint in [Breakpoint::execute(0x40), Breakpoint::writes_to(&0_u16)] {
        let event = Event::from(breakpoint);
        assert_eq!(attr(&catalog, event.name()), event.encodings()[0].attr());
    }

    let switch = catalog.parse("sched:sched_switch").unwrap();
    assert_eq!(switch.tracepoint().unwrap().format().unwrap(), "name: sched_switch\n");
    assert_eq!(switch.clone().with_filter("prev_pid == 1").unwrap().filter(), Some(c"prev_pid == 1"));
    assert_eq!(switch.with_filter("a\0b").unwrap_err().kind(), InvalidFilter);
    assert_eq!(Event::from(Software::PageFaults).with_filter("1").unwrap_err().kind(), InvalidFilter);
    let in_kernel = ["cs", "faults", "sched:sched_switch", "syscalls:sys_exit_read"];
    assert_eq!(in_kernel.map(|text| catalog.parse(text).unwrap().fires_only_in_kernel()), [true, false, true, false]);
}

#[testkit::test]
fn errors_point_at_the_fault() {
    let catalog = catalog();
    for (marked, kind, words) in [
        ("§", EventSyntax, "expected an event"),
        ("cycles,§", EventSyntax, "found the end"),
        ("cycles §instructions", EventSyntax, "a comma"),
        ("cs,§é", EventSyntax, "'é'"),
        ("cs,§cylces:u", UnknownEvent, "did you mean cycles"),
        ("§page_faults", UnknownEvent, "did you mean page-faults"),
        ("§L1-dcache-load-mises", UnknownEvent, "did you mean L1-dcache-load-misses"),
        ("§sched_switch", UnknownEvent, "did you mean sched:sched_switch"),
        ("§r10000000000000000", UnknownEvent, "perfuse list"),
        ("§inst_retired.any", UnknownEvent, "perfuse-events"),
        ("cycles:u§z", EventSyntax, "'z' is no modifier"),
        ("cycles:u§u", EventSyntax, "twice"),
        ("cycles:ppp§p", EventSyntax, "highest"),
        ("cycles:§", EventSyntax, "a modifier"),
        ("{cycles,cs§", EventSyntax, "closing }"),
        ("{cs,§{cs}}", EventSyntax, "inside a group"),
        ("{§}", EventSyntax, "expected an event"),
        ("sched:§sched_swich", UnknownEvent, "did you mean sched:sched_switch"),
        ("§shed:sched_switch", UnknownEvent, "did you mean sched:sched_switch"),
        ("sched:§nothing*", UnknownEvent, "no tracepoint matches"),
        ("mem:§0xg", EventSyntax, "an address"),
        ("mem:0x10/8:§wx", EventSyntax, "r, w, rw or x"),
        ("cycles/§perod=1/", UnknownEvent, "did you mean period"),
        ("cycles/period=§0/", EventSyntax, "above zero"),
        ("cycles/period=1,§period=2/", EventSyntax, "twice"),
        ("cycles/period=1§", EventSyntax, "closing /"),
        ("§cpu/event=1/", NoPmu, "no PMU"),
        ("§sofware/config=1/", UnknownEvent, "did you mean software"),
        ("uprobe:/bin/sh§", EventSyntax, "PATH:SYMBOL"),
        ("uprobe:§/no/such:main", NoSuchSymbol, "No such file"),
    ] {
        refused(&catalog, marked, kind, words);
    }
}

#[testkit::test]
fn hostile_text_is_refused_briefly_and_shown_safely() {
    let catalog = catalog();
    for text in
        ["{".repeat(60_000), "x".repeat(60_000), "x".repeat(70_000), "cs,".repeat(9000), "cs\x1b[2J\u{202e}".into()]
    {
        let message = catalog.parse_list(&text).unwrap_err().to_string();
        assert!(message.len() < 800 && !message.contains(['\x1b', '\u{202e}']), "{message}");
    }
}

#[testkit::test]
fn what_the_machine_lacks_can_be_kept_for_later() {
    let catalog = catalog().with_tracefs("nowhere").keep_unavailable();
    let groups = catalog.parse_list("cpu/event=1/u,sched:*:k,cs").unwrap();
    let events = groups.iter().map(|group| &group.events()[0]);
    let found: Vec<_> = events.map(|event| (event.name(), event.error().map(perfuse::Error::kind))).collect();
    assert_eq!(found, [("cpu/event=1/u", Some(NoPmu)), ("sched:*:k", Some(TracefsNotMounted)), ("cs", None)]);
    assert_eq!(
        perfuse::Counter::builder(&groups[1].events()[0]).inherit(true).open().unwrap_err().kind(),
        TracefsNotMounted
    );
    refused(&catalog, "sched:*,§cylces", UnknownEvent, "did you mean cycles");
}

#[testkit::test(Native, OneCoreType, Root, Arch(&["x86_64"]), Tool("perf"))]
fn perf_reads_the_same_text_alike() {
    let texts = "branch-misses:k dTLB-store-misses:uh LLC-prefetches l1d-load-miss r1c2:I faults:Du mem:0x1000 mem:0x1000/8:w mem:0x40:x";
    for text in texts.split(' ') {
        let mut perf = std::process::Command::new(testkit::which("perf").unwrap());
        let dump = testkit::finish(perf.args(["stat", "-vv", "-e", text, "true"])).stderr;
        let dump = dump.split("perf_event_attr:").nth(1).and_then(|dump| dump.split("-----").next()).expect(text);
        // It prints only the fields that are not zero, and newer versions add a name after the number.
        let field = |name: &str| {
            let Some(value) = dump.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(' ')) else {
                return 0;
            };
            let value = value.split_whitespace().next().unwrap();
            value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap()
        };
        let ours = attr(&Catalog::new(), text);
        let numbers = ["type", "config", "bp_type", "{ bp_addr, config1 }", "{ bp_len, config2 }"].map(field);
        assert_eq!(
            [ours.type_.into(), ours.config, ours.bp_type.into(), ours.config1, ours.config2],
            numbers,
            "{text}"
        );
        let flags =
            ["exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "pinned"].map(|name| field(name) == 1);
        let our_flags =
            [ours.exclude_user(), ours.exclude_kernel(), ours.exclude_hv(), ours.exclude_idle(), ours.pinned()];
        assert_eq!(our_flags, flags, "{text}");
    }
}
