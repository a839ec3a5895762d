//! Uprobes and kprobes.

use super::kernel::count;
use super::{refused, tree};
use perfuse::ErrorKind::NoSuchSymbol;
use perfuse::child::HeldChild;
use perfuse::event::{Catalog, Event, Probe, tracefs};
use perfuse::{Counter, Target};
use std::hint::black_box;
use std::{env, fs, process::Command};

#[inline(never)]
fn probed(value: u32) -> u32 {
    black_box(value) + 1
}

fn call(times: u32) {
    assert_eq!((0..times).fold(0, |sum, _| black_box(probed as fn(u32) -> u32)(sum)), times);
}

fn on_probed() -> Probe {
    Probe::user(env::current_exe().unwrap(), format!("{}::probed", module_path!()))
}

const FAMILY: &str = "
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int calls;
__attribute__((noipa)) void work(void) { calls++; }
void *some(void *times) { for (long i = 0; i < (long)times; i++) work(); return 0; }
int main(void) {
    pthread_t thread;
    some((void *)1);
    if (pthread_create(&thread, 0, some, (void *)20) || pthread_join(thread, 0)) return 1;
    int status, child = fork();
    if (child == 0) _exit(some((void *)300) != 0);
    return child < 0 || wait(&status) < 0 || status;
}";

#[testkit::test(Uprobes, Native)]
fn calls_and_returns_of_a_rust_function_are_counted() {
    assert_eq!(count(on_probed().event().unwrap(), || call(25)), 25);
    assert_eq!(count(on_probed().on_return().event().unwrap().user_only(), || call(26)), 26);
}

#[testkit::test(Uprobes, Native, Tool("cc"))]
fn threads_and_children_inherit_a_uprobe() {
    for (name, flag, kind) in [("a b", "-pie", "uprobe"), ("fixed", "-no-pie", "uretprobe")] {
        let program = testkit::cc(name, FAMILY, &[flag]);
        let event: Event = format!("{kind}:{}:work", program.display()).parse().unwrap();
        let child = HeldChild::spawn(Command::new(program)).unwrap();
        let counter = Counter::builder(event).target(&child).open().unwrap();
        assert!(child.release().unwrap().wait().unwrap().success());
        assert_eq!(counter.read().unwrap().value(), Some(321));
    }
}

#[testkit::test(Uprobes, Tracefs, Native)]
fn an_inherited_probe_leaves_no_definition() {
    let prefix = format!("perfuse_{}_", std::process::id());
    let defined = || fs::read_to_string(tracefs().unwrap().join("uprobe_events")).unwrap().matches(&prefix).count();
    let counter = Counter::builder(on_probed().event().unwrap()).target(Target::ThisProcess).open().unwrap();
    assert_eq!(defined(), 1);
    drop(counter);
    assert_eq!(defined(), 0);
    assert!(!on_probed().event().unwrap().inheritable().unwrap().fires_only_in_kernel());
}

#[testkit::test(Uprobes, Native, File("/lib/x86_64-linux-gnu/libc.so.6"))]
fn a_library_is_probed_at_its_current_version() {
    let event = "uprobe:/lib/x86_64-linux-gnu/libc.so.6:realpath".parse().unwrap();
    assert_eq!(count(event, || (0..9).for_each(|_| drop(fs::canonicalize(".")))), 9);
    let error = "uprobe:/lib/x86_64-linux-gnu/libc.so.6:strlen".parse::<Event>().unwrap_err();
    assert!(error.to_string().contains("indirect function"), "{error}");
}

#[testkit::test(Native, Tool("cc"))]
fn what_cannot_be_probed_is_explained() {
    tree("pmus", "uprobe/type 8\nuprobe/format/retprobe config:0");
    let catalog = Catalog::new().with_pmus("pmus");
    testkit::cc("family", FAMILY, &[]);
    fs::write("other.c", "static __attribute__((used)) int work(int x) { return x * 3; }").unwrap();
    testkit::run(Command::new("cc").args(["-c", "other.c"]));
    fs::write("family.c", FAMILY).unwrap();
    testkit::run(Command::new("cc").args(["-pthread", "family.c", "other.o", "-o", "twice"]));
    for (marked, words) in [
        ("uprobe:family:§wokr", "did you mean work"),
        ("uprobe:family:§calls", "no function"),
        ("uprobe:family:§fork", "in a library"),
        ("uprobe:family:§work+0x1000", "past the end"),
        ("uretprobe:family:§work+1", "at the start"),
        ("uprobe:family:§0xffffffff", "not in its code"),
        ("uprobe:twice:§work", "several functions"),
        ("uprobe:other.c:§work", "no ELF"),
        ("uprobe:/dev/zero:§work", "no ELF"),
    ] {
        refused(&catalog, marked, NoSuchSymbol, words);
    }

    let (whole, mut random) = (fs::read("family").unwrap(), testkit::Random(5));
    let mut refusals = 0;
    for round in 0..200 {
        let mut damaged = whole[..if round % 10 == 0 { random.below(whole.len()) } else { whole.len() }].to_vec();
        for _ in 0..20.min(damaged.len()) {
            // The headers and tables are at the two ends.
            let at = (damaged.len() * 4000 - 3500 + random.below(4000)) % damaged.len();
            damaged[at] = random.word() as u8;
        }
        fs::write("damaged", damaged).unwrap();
        refusals += usize::from(catalog.parse("uprobe:damaged:work").is_err());
    }
    assert!((20..200).contains(&refusals), "{refusals}");
}

#[testkit::test(Kprobes, Arch(&["x86_64", "aarch64"]))]
fn kernel_functions_are_counted_also_in_new_threads() {
    let function = if cfg!(target_arch = "x86_64") { "__x64_sys_getppid" } else { "__arm64_sys_getppid" };
    let work = || (0..30).for_each(|_| _ = black_box(std::os::unix::process::parent_id()));
    assert_eq!(count(format!("kretprobe:{function}").parse().unwrap(), work), 30);

    let counter =
        Counter::builder(Probe::kernel(function).event().unwrap()).target(Target::ThisProcess).open().unwrap();
    counter.enable().unwrap();
    std::thread::spawn(work).join().unwrap();
    assert_eq!(counter.read().unwrap().value(), Some(30));
}
