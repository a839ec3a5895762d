//! A damaged binary gives fewer names, and never a panic or a hang.

use crate::{BASE, Process, STACK, codes};
use perfuse_sys::Arch;
use std::{env, fs};
use testkit::Random;

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn mutated_binaries_and_random_stacks_are_survived() {
    let flags = ["-gz", "-Wl,-z,noseparate-code,-z,norelro"];
    let originals =
        [&flags[..], &flags[1..]].map(|flags| fs::read(testkit::cc("split", testkit::SPLIT_C, flags)).unwrap());
    let path = env::current_dir().unwrap().join("split");
    let code = Process::new(Arch::X86_64, &path).address("main") - 0x100;
    let (mut random, mut named) = (Random(8), 0);
    let rounds = env::var("PERFUSE_MUTATIONS").map_or(300, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut bytes = originals[round % 2].clone();
        for _ in 0..1 + random.below(12) {
            // The headers are at the two ends, and matter most.
            let len = bytes.len() - 8;
            let places = [random.below(len), random.below(len), random.below(800), len - random.below(2400)];
            let at = *random.pick(&places);
            match random.below(3) {
                0 => bytes[at] = random.word() as u8,
                1 => bytes[at] ^= 1 << random.below(8),
                _ => bytes[at & !7..][..8]
                    .copy_from_slice(&random.pick(&[0, u64::MAX, u64::MAX - 20, 1 << 63, 1 << 31]).to_le_bytes()),
            }
        }
        fs::write(&path, bytes).unwrap();
        let mut process = Process::new(Arch::X86_64, &path);
        for _ in 0..8 {
            let mut word = || match random.below(4) {
                0 => STACK + 8 * random.below(80) as u64,
                1 => *random.pick(&[0, u64::MAX, u64::MAX - 7, BASE]),
                _ => code + random.below(0x600) as u64,
            };
            let stack: Vec<_> = (0..64).map(|_| word()).collect();
            let (names, _) = process
                .unwind(&[("ip", word()), ("sp", if round % 9 == 0 { word() } else { STACK }), ("bp", word())], &stack);
            named += names.iter().filter(|name| !name.is_empty()).count();
        }
    }
    assert!(named > rounds, "only {named} frames had names");
}

#[testkit::test(Tool("mkfifo"))]
fn a_fifo_in_place_of_a_binary_is_not_waited_for() {
    let path = env::current_dir().unwrap().join("pipe");
    testkit::run(std::process::Command::new("mkfifo").arg(&path));
    let mut process = Process::new(Arch::X86_64, &path);
    assert_eq!(process.name(BASE), None);
    assert_eq!(codes(&process.symbolizer, &process.tracker), ["unreadable_binary"]);
}
