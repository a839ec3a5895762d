//! Where `perf_event_open` is refused, and threads are stopped for their samples.

mod answers;
mod unnoticed;

use super::*;
use testkit::{Running, assert_near, finish, run};

const WITH_STOPS: &[&str] = &["x86_64"];

/// Makes these calls fail for this test and all that it starts. Root's filter leaves set-user-ID bits in force.
#[allow(unsafe_code)]
fn refuse(calls: &[libc::c_long], errno: i32) {
    let rule = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = vec![rule(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        rules.push(rule(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call as u32, 1));
        rules.push(rule(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0));
    }
    rules.push(rule(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let filter = libc::sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    if !testkit::is_root() {
        rustix::thread::set_no_new_privs(true).unwrap();
    }
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the kernel copies the rules, which outlive the call.
    let status = unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const filter) };
    assert_eq!(status, 0);
}

fn forbid_events() {
    refuse(&[libc::SYS_perf_event_open], libc::EPERM);
}

/// The doubts of the recording that have this code.
fn doubts(code: &str) -> Vec<Value> {
    report("")["doubts"].as_array().unwrap().iter().filter(|doubt| doubt["code"] == code).cloned().collect()
}

#[track_caller]
fn assert_shares(expected: &[(&str, f64)], margin: f64) {
    assert_eq!(doubts("stopped_threads").len(), 1);
    let stacks = folded("");
    for &(name, percent) in expected {
        assert_near(name, share(&stacks, name), percent, margin);
    }
}

#[testkit::test(Arch(WITH_STOPS))]
fn one_doubt_says_what_is_missing_and_how_to_get_it() {
    refuse(&[libc::SYS_perf_event_open], libc::ENOSYS);
    let done = run(&mut on(perfuse("profile"), "split 0.2"));
    assert_says(&done, "sixty");
    assert_eq!(done.stderr.matches("no kernel frames").count(), 1, "{}", done.stderr);
    assert!(doubts("stopped_threads")[0]["cure"].as_str().unwrap().contains("--cap-add PERFMON"));
    assert!(run(&mut perfuse("doctor")).stdout.contains("work by stopping threads"));
}

#[testkit::test(Arch(WITH_STOPS))]
fn what_only_the_kernel_can_do_is_refused_with_the_cause() {
    forbid_events();
    for flags in ["-e page-faults", "-e cpu-clock:k", "-e cpu-clock,task-clock", "-a"] {
        let done = finish(&mut perfuse(&format!("record {flags} -- touch ran")));
        assert_eq!(done.status.code(), Some(125), "{flags}");
        assert_says(&done, "a seccomp filter blocks perf_event_open");
    }
    assert!(names_here().iter().all(|name| name != "ran"));
}

#[testkit::test(Arch(WITH_STOPS))]
fn where_tracing_is_refused_too_the_error_has_both_cures() {
    refuse(&[libc::SYS_perf_event_open, libc::SYS_ptrace], libc::EPERM);
    let done = finish(&mut perfuse("record true"));
    assert_eq!(done.status.code(), Some(125));
    assert_says(&done, "--cap-add PERFMON");
    assert_says(&done, "--cap-add SYS_PTRACE");
}

#[testkit::test(Root, Arch(WITH_STOPS))]
fn another_users_process_is_refused_with_both_cures() {
    forbid_events();
    open_folder(".");
    let done = finish(testkit::nobody(PERFUSE).args(["record", "-p", &std::process::id().to_string()]));
    assert_says(&done, "--cap-add PERFMON");
    assert_says(&done, "belongs to another user");
}

/// Computes a little between waits in `epoll_wait`, none of which may fail.
#[testkit::workload]
fn rec_polls(_: &[String]) {
    use rustix::event::{Timespec, epoll};
    let _unrelated = [(); 3].map(|()| std::fs::File::open("/dev/null").unwrap());
    let poller = epoll::create(epoll::CreateFlags::empty()).unwrap();
    for _ in 0..1500 {
        burn(0.0002);
        let mut events: Vec<epoll::Event> = Vec::with_capacity(1);
        let timeout = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
        assert_eq!(epoll::wait(&poller, rustix::buffer::spare_capacity(&mut events), Some(&timeout)), Ok(0));
    }
}

#[testkit::test(Guest, Arch(WITH_STOPS))]
fn an_ordinary_user_profiles_at_paranoid_3() {
    const LEVEL: &str = "/proc/sys/kernel/perf_event_paranoid";
    let before = std::fs::read(LEVEL).unwrap();
    std::fs::write(LEVEL, "3").unwrap();
    // Without Debian's patch the kernel takes 3 for 2.
    let is_refused = !finish(&mut record_as_nobody("-e page-faults -o probe.data", "split 0.01")).status.success();
    if !is_refused {
        forbid_events();
    }
    let polled = finish(&mut record_as_nobody("-F 4999 -o polls.data", "rec_polls"));
    // An emulated recorder reads unwind tables for most of a second, in which it stops no thread.
    let done = finish(&mut record_as_nobody("-F 49", "split 9"));
    std::fs::write(LEVEL, before).unwrap();
    assert!(polled.status.success() && done.status.success(), "{}{}", polled.stderr, done.stderr);
    assert_says(&done, if is_refused { "kernel.perf_event_paranoid is 3" } else { "seccomp" });
    let stacks = folded("");
    assert!(share(&stacks, "sixty") > share(&stacks, "thirty") && share(&stacks, "thirty") > 5.0, "{stacks:?}");
}
