//! Binaries that are not where their path says.

use super::{
    CHAIN, INLINED, Stacks, UNWOUND, cc, next_line, notes, perf_record, record, recorder, sh, wait_until_idle,
};
use crate::common::perfuse;
use std::fs;
use std::io::Write;
use std::process::Command;
use testkit::Running;

/// Lets a waiting `chain` go on, and reads the recording.
fn finish(mut recording: Running) -> Stacks {
    recording.0.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(recording.wait().success());
    Stacks::read("")
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_binary_that_is_replaced_while_it_runs_keeps_its_names() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        cc("other", &CHAIN.replace("hot", "new"), &["-O1", build_id]);
        cc("chain", CHAIN, &[build_id]);
        let mut recording = Running::piped(&mut recorder(["./chain", "wait"]));
        assert_eq!(next_line(&mut recording), "ready");
        fs::rename("other", "chain").unwrap();
        wait_until_idle(&recording);
        finish(recording).assert_path(INLINED);
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_binary_that_was_deleted_before_we_attached_keeps_its_names() {
    let mut program = Running::piped(Command::new(cc("chain", CHAIN, &[])).arg("wait"));
    assert_eq!(next_line(&mut program), "ready");
    fs::remove_file("chain").unwrap();
    let mut recording = Running::start(&mut perfuse(&format!("record -e cpu-clock:u -p {}", program.pid())));
    testkit::wait_until("the recorder holds the binary", || {
        let files = fs::read_dir(format!("/proc/{}/fd", recording.pid())).unwrap();
        files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).any(|path| path.ends_with("chain (deleted)"))
    });
    wait_until_idle(&recording);
    drop(program.0.stdin.take());
    assert!(program.wait().success() && recording.wait().success());
    Stacks::read("").assert_path(INLINED);
}

#[testkit::test(Root, Tool("cc"), Tool("unshare"), Arch(UNWOUND))]
fn a_binary_in_another_mount_namespace_is_not_mistaken_for_ours() {
    cc("decoy", &CHAIN.replace("hot", "new"), &["-O1"]);
    cc("chain", CHAIN, &[]);
    fs::create_dir("box").and_then(|()| fs::rename("decoy", "box/chain")).unwrap();
    let inside = "mount -t tmpfs none box && cp chain box && rm chain && exec box/chain wait";
    let mut recording = Running::piped(&mut recorder(["unshare", "-m", "sh", "-c", inside]));
    assert_eq!(next_line(&mut recording), "ready");
    wait_until_idle(&recording);
    finish(recording).assert_path(INLINED);
}

fn remapped_chain() -> std::path::PathBuf {
    cc("chain", &[include_str!("programs/remapped.c"), CHAIN].concat(), &[])
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(&["x86_64"]))]
fn code_that_is_moved_to_anonymous_memory_stays_its_files() {
    remapped_chain();
    record("./chain").assert_path(INLINED);
    assert!(!notes("").contains("JIT"), "{}", notes(""));
    perf_record("./chain");
    Stacks::read("").assert_path(INLINED);
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn code_that_was_moved_before_we_attached_is_its_files() {
    let mut program = Running::piped(Command::new(remapped_chain()).arg("wait"));
    assert_eq!(next_line(&mut program), "ready");
    let mut recording = Running::start(&mut perfuse(&format!("record -e cpu-clock:u -p {}", program.pid())));
    testkit::wait_until("the recorder holds the binary", || {
        let files = fs::read_dir(format!("/proc/{}/fd", recording.pid())).unwrap();
        files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).any(|path| path.ends_with("chain"))
    });
    wait_until_idle(&recording);
    drop(program.0.stdin.take());
    assert!(program.wait().success() && recording.wait().success());
    Stacks::read("").assert_path(INLINED);
}

/// Each library is a page into its half of the archive, and is run by its entry point with no dynamic linker.
#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn the_libraries_in_an_archive_are_told_apart_also_once_it_has_gone() {
    const HALF: usize = 64 << 10;
    let mut archive = b"PK\x03\x04".to_vec();
    for (index, name) in ["first", "second"].into_iter().enumerate() {
        let source = format!("void {name}(void (*callback)(void)) {{ callback(); NO_TAIL_CALL(); }}");
        let library = cc(name, &source, &["-shared", "-nostdlib", &format!("-Wl,-e,{name}")]);
        archive.resize(index * HALF + 4096, 0);
        archive.extend(fs::read(library).unwrap());
    }
    fs::write("app.apk", archive).unwrap();
    let host = r#"#include <elf.h>
        #include <fcntl.h>
        #include <sys/mman.h>
        KEEP void from_first(void) { SPIN(0.1); }
        KEEP void from_second(void) { SPIN(0.1); }
        KEEP void run(long start, void (*callback)(void)) {
            char *library = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, open("app.apk", O_RDONLY), start);
            mprotect(library + 4096, 4096, PROT_READ | PROT_EXEC);
            ((void (*)(void (*)(void)))(library + ((Elf64_Ehdr *)library)->e_entry))(callback);
            NO_TAIL_CALL();
        }
        int main(void) { run(4096, from_first); run(4096 + 65536, from_second); }"#;
    cc("host", host, &[]);
    record("./host");
    fs::remove_file("app.apk").unwrap();
    let stacks = Stacks::read("");
    stacks.assert_path(&["main", "run", "first", "from_first"]);
    stacks.assert_path(&["main", "run", "second", "from_second"]);
}

/// A mapped file that is cut short would end the recorder with SIGBUS, and a rewritten one would give wrong names.
#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_library_that_is_overwritten_in_place_gives_a_note_and_no_wrong_name() {
    cc("libchain.so", &CHAIN.replace("main", "unused"), &["-shared", "-fPIC"]);
    let host = r#"#include <dlfcn.h>
        int main(void) {
            void *library = dlopen("./libchain.so", RTLD_NOW);
            ((void (*)(void))dlsym(library, "outer"))();
            dlclose(library);
            puts("done");
            fflush(stdout);
            getchar();
            return 0;
        }"#;
    cc("host", host, &["-ldl"]);
    let mut recording = Running::piped(&mut recorder(["./host"]));
    assert_eq!(next_line(&mut recording), "done");
    wait_until_idle(&recording);
    fs::write("libchain.so", b"short").unwrap();
    let stacks = finish(recording);
    assert!(stacks.with("libchain.so") >= 20 && stacks.with("hot") == 0, "{stacks:#?}");
    assert!(notes("").contains("libchain.so: overwritten while in use"), "{}", notes(""));
}

/// Builds `chain`, and `other` with the same code at the same places under other names. Neither has a build id.
fn twins() {
    cc("other", &CHAIN.replace("hot", "new"), &["-Wl,--build-id=none"]);
    cc("chain", CHAIN, &["-Wl,--build-id=none"]);
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_program_that_is_overwritten_between_two_runs_names_only_the_second() {
    twins();
    sh("ln -s chain first; ln -s chain second");
    testkit::run(&mut recorder(["sh", "-c", "./first; cat other >chain; ./second"]));
    let stacks = crate::common::folded("");
    let count = |command: &str, function: &str| -> u64 {
        let matching = stacks.iter().filter(|(frames, _)| frames[0] == command && super::has(&frames[1..], function));
        matching.map(|(_, samples)| samples).sum()
    };
    assert!(count("first", "") >= 20 && count("second", "new") >= 20, "{stacks:#?}");
    assert_eq!((count("first", "new"), count("second", "hot")), (0, 0), "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(UNWOUND))]
fn a_program_that_is_overwritten_after_perf_has_recorded_it_is_not_used() {
    twins();
    perf_record("./chain");
    Stacks::read("").assert_path(INLINED);
    sh("cat other >chain");
    let stacks = Stacks::read("");
    assert_eq!(stacks.with("new") + stacks.with("middle"), 0, "{stacks:#?}");
    assert!(notes("").contains("chain: changed or copied since the recording"), "{}", notes(""));
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_deleted_program_is_let_go_while_the_recording_goes_on_and_keeps_its_names() {
    cc("chain", CHAIN, &[]);
    let script = "./chain wait; rm chain; echo deleted; read line";
    let mut recording = Running::piped(&mut recorder(["sh", "-c", script]));
    let descriptors = format!("/proc/{}/fd", recording.pid());
    let is_held = || {
        let mut paths = fs::read_dir(&descriptors).unwrap().filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        paths.any(|path| path.ends_with("chain") || path.ends_with("chain (deleted)"))
    };
    assert_eq!(next_line(&mut recording), "ready");
    testkit::wait_until("the recorder holds the binary", is_held);
    recording.0.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    assert_eq!(next_line(&mut recording), "deleted");
    testkit::wait_until("the recorder lets go of the binary", || !is_held());
    finish(recording).assert_path(INLINED);
}
