//! Running code that has no unwind tables.

use super::{CHAIN, PLAIN, Stacks, cc, has, is_whole, record, sh};
use crate::common::perfuse;
use std::fs;

/// The architectures that have a disassembler.
const DISASSEMBLED: &[&str] = &["x86_64", "aarch64", "x86"];

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED))]
fn compiled_code_is_unwound_by_its_instructions() {
    for frame_pointers in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        cc("chain", CHAIN, &["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", frame_pointers]);
        record("./chain").assert_path(PLAIN);
    }
}

#[testkit::test(Tool("cc"), File("/usr/lib/x86_64-linux-gnu/libgmp.so"))]
fn the_assembly_of_gmp_has_its_callers() {
    let source = "#include <gmp.h>
        KEEP void multiply(mpz_t product, mpz_t factor) { mpz_mul(product, factor, factor); NO_TAIL_CALL(); }
        int main(void) {
            mpz_t product, factor;
            mpz_inits(product, factor, NULL);
            mpz_ui_pow_ui(factor, 3, 3000);
            while (clock() < CLOCKS_PER_SEC / 4) for (int i = 0; i < 100; i++) multiply(product, factor);
        }";
    cc("square", source, &["-Wl,--no-as-needed", "-lgmp"]);
    let stacks = record("./square");
    assert!(stacks.whole_share("__gmpn_") >= 99.0, "{stacks:#?}");
    stacks.assert_path(&["main", "multiply", "__gmpz_mul", "__gmpn_sqr"]);
}

#[testkit::test(Tool("musl-gcc"), Arch(&["x86_64"]))]
fn stacks_reach_their_roots_through_musl() {
    fs::write("formats.c", [include_str!("programs/spin.h"), include_str!("programs/formats.c")].concat()).unwrap();
    for linking in ["", "-static"] {
        sh(&format!("musl-gcc -O2 -pthread {linking} formats.c -o formats"));
        testkit::run(&mut perfuse("record -e cpu-clock:u --call-graph dwarf,32768 ./formats"));
        let stacks = Stacks::read("");
        assert!(stacks.whole_share("") >= 97.0, "{linking}: {stacks:#?}");
        stacks.assert_path(&["main", "in_main"]);
        assert_eq!(stacks.whole_share("in_thread"), 100.0, "{stacks:#?}");
        let has_wrong_root = |frames: &[String]| has(frames, "in_thread") && has(frames, "main");
        assert_eq!(stacks.count(has_wrong_root), 0, "{stacks:#?}");
        let is_right = |frames: &[String]| has(frames, "in_handler") && has(frames, "main") && is_whole(frames);
        assert!(stacks.count(is_right) >= 20 && stacks.count(is_right) == stacks.with("in_handler"), "{stacks:#?}");
    }
}
