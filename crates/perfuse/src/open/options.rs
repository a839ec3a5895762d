//! Finding the option at fault, by taking options away until the event opens.

use super::{Request, diagnose::Cause};
use crate::{ErrorKind::*, system};
use perfuse_sys::*;

/// Options that no kernel accepts together.
pub(super) fn contradiction(attr: &perf_event_attr) -> Option<Cause> {
    let samples = |fields| attr.sample_type & fields == fields;
    let rules = [
        (attr.sample_period >> 63 == 1, "the period must be below 2^63"),
        (attr.sigtrap() && !attr.remove_on_exec(), "sigtrap works only with remove_on_exec; set both"),
        (attr.remove_on_exec() && attr.enable_on_exec(), "an exec cannot both enable it and remove it; choose one"),
        (attr.inherit_thread() && !attr.inherit(), "inherit_thread works only with inherit; set both"),
        (samples(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT), "a sample has one kind of weight; choose one"),
        (
            samples(PERF_SAMPLE_STACK_USER) && !attr.sample_stack_user.is_multiple_of(8),
            "the stack size must be a multiple of 8",
        ),
        (samples(PERF_SAMPLE_REGS_USER) && attr.sample_regs_user == 0, "no user register is chosen; name some"),
        (samples(PERF_SAMPLE_REGS_INTR) && attr.sample_regs_intr == 0, "no register is chosen; name some"),
    ];
    rules.into_iter().find(|rule| rule.0).map(|(_, why)| (InvalidOption, why.into()))
}

/// How to take an option away.
enum Remove {
    Field(u64),
    Flag(fn(&mut perf_event_attr, bool)),
    Edit(fn(&mut perf_event_attr)),
}

/// The first release of an option that every supported kernel has.
const ALWAYS: (u32, u32) = (0, 0);
/// That of one which this library does not know either.
const FUTURE: (u32, u32) = (u32::MAX, 0);

/// Each option with the first kernel to have it. An option comes before those that it depends on.
const OPTIONS: &[(&str, (u32, u32), Remove)] = {
    use Remove::*;
    type Attr = perf_event_attr;
    &[
        ("an unknown sample field", FUTURE, Field(!(PERF_SAMPLE_MAX - 1))),
        ("an unknown read format", FUTURE, Edit(|attr| attr.read_format &= PERF_FORMAT_MAX - 1)),
        ("the sampling of vector registers", FUTURE, Edit(without_vector_registers)),
        ("config4", (6, 19), Edit(|attr| attr.config4 = 0)),
        ("deferred call chains", (6, 19), Edit(without_deferred_chains)),
        ("aux_action", (6, 13), Edit(|attr| attr.aux_action = 0)),
        ("config3", (6, 3), Edit(|attr| attr.config3 = 0)),
        ("the count of lost records", (6, 0), Edit(|attr| attr.read_format &= !PERF_FORMAT_LOST)),
        ("sigtrap", (5, 13), Edit(without_sigtrap)),
        ("remove_on_exec", (5, 13), Flag(Attr::set_remove_on_exec)),
        ("inherit_thread", (5, 13), Flag(Attr::set_inherit_thread)),
        ("build ids in mmap records", (5, 12), Flag(Attr::set_build_id)),
        ("the sample field weight_struct", (5, 12), Field(PERF_SAMPLE_WEIGHT_STRUCT)),
        ("the sampling of page sizes", (5, 11), Field(PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)),
        ("the sampling of cgroups", ALWAYS, Field(PERF_SAMPLE_CGROUP)),
        ("AUX data in samples", ALWAYS, Edit(|attr| attr.aux_sample_size = 0)),
        ("aux_output", ALWAYS, Flag(Attr::set_aux_output)),
        ("branch stacks", ALWAYS, Field(PERF_SAMPLE_BRANCH_STACK)),
        ("these interrupt registers", ALWAYS, Edit(without_interrupt_registers)),
        ("these user registers", ALWAYS, Edit(without_user_registers)),
        ("copies of the user stack", ALWAYS, Field(PERF_SAMPLE_STACK_USER)),
        ("counts in the samples of an inherited event", (6, 12), Field(PERF_SAMPLE_READ)),
        ("this precision (:p)", ALWAYS, Edit(|attr| attr.set_precise_ip(0))),
        ("this clock", ALWAYS, Flag(Attr::set_use_clockid)),
        ("the exclusion of idle time (:I)", ALWAYS, Flag(Attr::set_exclude_idle)),
        ("the choice of host or guest (:H, :G)", ALWAYS, Edit(without_host_or_guest)),
        ("these sample fields", ALWAYS, Field(u64::MAX)),
        ("sampling", ALWAYS, Edit(without_sampling)),
        ("the choice of user or kernel mode (:u, :k)", ALWAYS, Edit(without_modes)),
        ("inheritance", ALWAYS, Flag(Attr::set_inherit)),
    ]
};

fn without_vector_registers(attr: &mut perf_event_attr) {
    let known = attr.to_bytes(ByteOrder::NATIVE);
    *attr = perf_event_attr::from_bytes(&known[..PERF_ATTR_SIZE_VER9 as usize], ByteOrder::NATIVE);
}

fn without_deferred_chains(attr: &mut perf_event_attr) {
    attr.set_defer_callchain(false);
    attr.set_defer_output(false);
}

fn without_interrupt_registers(attr: &mut perf_event_attr) {
    attr.sample_type &= !PERF_SAMPLE_REGS_INTR;
    attr.sample_regs_intr = 0;
}

fn without_user_registers(attr: &mut perf_event_attr) {
    attr.sample_type &= !PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = 0;
}

fn without_sigtrap(attr: &mut perf_event_attr) {
    attr.set_sigtrap(false);
    attr.sig_data = 0;
}

fn without_host_or_guest(attr: &mut perf_event_attr) {
    attr.set_exclude_host(false);
    attr.set_exclude_guest(false);
}

fn without_sampling(attr: &mut perf_event_attr) {
    attr.set_freq(false);
    attr.sample_period = 0;
}

fn without_modes(attr: &mut perf_event_attr) {
    attr.set_exclude_user(false);
    attr.set_exclude_kernel(false);
    attr.set_exclude_hv(false);
}

/// The option whose removal lets the event open.
pub(super) fn culprit(request: &Request<'_>, errno: i32) -> Option<Cause> {
    // A breakpoint in the kernel is refused for its address, though it would open with the modes taken away.
    if request.attr.type_ == PERF_TYPE_BREAKPOINT && request.attr.bp_addr() >> 63 == 1 {
        return None;
    }
    let mut trial = Request { group: None, ..*request };
    let &(option, since, _) = OPTIONS.iter().find(|(.., remove)| {
        let before = trial.attr;
        match remove {
            Remove::Field(bits) => trial.attr.sample_type &= !bits,
            Remove::Flag(set) => set(&mut trial.attr, false),
            Remove::Edit(edit) => edit(&mut trial.attr),
        }
        trial.attr != before && trial.works()
    })?;
    let release = system::kernel_release().unwrap_or_default();
    Some(if since == FUTURE {
        (KernelTooOld, format!("Linux {release} does not support {option}; leave it out, or use a newer kernel"))
    } else if errno == libc::E2BIG || version(&release) < since {
        let (major, minor) = since;
        (
            KernelTooOld,
            format!("Linux {release} does not support {option}; leave it out, or use {major}.{minor} or later"),
        )
    } else {
        (UnsupportedOption, format!("on this machine the event does not support {option}; leave that out"))
    })
}

fn version(release: &str) -> (u32, u32) {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
