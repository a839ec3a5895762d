//! JVMs that cannot be read.

use super::*;

#[testkit::test(Tool("cc"))]
fn an_unknown_release_is_named() {
    let library = r#"void *gHotSpotVMStructs = &gHotSpotVMStructs;
        __asm__(".text; .skip 65536");
        const char about[] = "\0OpenJDK 64-Bit Server VM (99.0.1+2) for linux-amd64 JRE";"#;
    testkit::cc("libjvm.so", library, &["-shared", "-fPIC"]);
    run(&mut perfuse("record -e cpu-clock:u -- env LD_PRELOAD=./libjvm.so sleep 0.2"));
    assert!(is_doubted("unknown_runtime"));
    assert!(report("")["notes"].to_string().contains("HotSpot 99.0.1+2"));
}

#[testkit::test(Tool("java"), Tool("cc"), Arch(X86_64), Native)]
fn a_corrupt_code_cache_cuts_stacks_and_names_nothing() {
    testkit::cc("corrupt", include_str!("programs/corrupt.c"), &["-ldl"]);
    run(perfuse("record -e cpu-clock:u -- ./corrupt").arg(home("java").join("lib/server/libjvm.so")));
    assert!(is_doubted("language_frames_missing"));
    let table = report("--sort dso,symbol");
    let mut of_java = table["rows"].as_array().unwrap().iter().filter(|row| row["dso"] == "[java]");
    assert!(of_java.all(|row| row["symbol"] == "(unknown)"), "{table}");
}
