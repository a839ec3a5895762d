//! The bit fields of the event attributes.

use crate::perf_event_attr;

bit_fields! {
    perf_event_attr.flags: u64, FLAGS;
    /// Start switched off.
    disabled, set_disabled: bool = 0, 1;
    /// Also measure the threads and processes that the task makes from now on.
    inherit, set_inherit: bool = 1, 1;
    /// Stay on the PMU at all times, or go into the error state.
    pinned, set_pinned: bool = 2, 1;
    /// Be the only group on the PMU.
    exclusive, set_exclusive: bool = 3, 1;
    /// Leave out user mode.
    exclude_user, set_exclude_user: bool = 4, 1;
    /// Leave out kernel mode.
    exclude_kernel, set_exclude_kernel: bool = 5, 1;
    /// Leave out the hypervisor.
    exclude_hv, set_exclude_hv: bool = 6, 1;
    /// Leave out the idle task.
    exclude_idle, set_exclude_idle: bool = 7, 1;
    /// Record executable mappings.
    mmap, set_mmap: bool = 8, 1;
    /// Record changes of a thread's name.
    comm, set_comm: bool = 9, 1;
    /// `sample_period` holds a frequency.
    freq, set_freq: bool = 10, 1;
    /// Keep the counts of inherited copies apart, and record each at its exit.
    inherit_stat, set_inherit_stat: bool = 11, 1;
    /// Switch on at the task's next exec.
    enable_on_exec, set_enable_on_exec: bool = 12, 1;
    /// Record forks and exits.
    task, set_task: bool = 13, 1;
    /// `wakeup_events` holds a number of bytes.
    watermark, set_watermark: bool = 14, 1;
    /// How far a sample's address may skid: 0 any distance, 1 a fixed one, 2 none if possible, 3 none.
    precise_ip, set_precise_ip: u8 = 15, 2;
    /// Record mappings that are not executable.
    mmap_data, set_mmap_data: bool = 17, 1;
    /// End every record with the sample fields that say where and when.
    sample_id_all, set_sample_id_all: bool = 18, 1;
    /// Count only inside guests.
    exclude_host, set_exclude_host: bool = 19, 1;
    /// Leave out guests.
    exclude_guest, set_exclude_guest: bool = 20, 1;
    /// Leave kernel frames out of call chains.
    exclude_callchain_kernel, set_exclude_callchain_kernel: bool = 21, 1;
    /// Leave user frames out of call chains.
    exclude_callchain_user, set_exclude_callchain_user: bool = 22, 1;
    /// Record mappings in the longer form.
    mmap2, set_mmap2: bool = 23, 1;
    /// Mark the name changes that an exec causes.
    comm_exec, set_comm_exec: bool = 24, 1;
    /// Take timestamps from `clockid`.
    use_clockid, set_use_clockid: bool = 25, 1;
    /// Record context switches.
    context_switch, set_context_switch: bool = 26, 1;
    /// Fill the ring from its end towards its start.
    write_backward, set_write_backward: bool = 27, 1;
    /// Record the namespaces of new tasks.
    namespaces, set_namespaces: bool = 28, 1;
    /// Record kernel symbols that come and go.
    ksymbol, set_ksymbol: bool = 29, 1;
    /// Record BPF programs that come and go.
    bpf_event, set_bpf_event: bool = 30, 1;
    /// Write samples to the group leader's AUX area.
    aux_output, set_aux_output: bool = 31, 1;
    /// Record new cgroups.
    cgroup, set_cgroup: bool = 32, 1;
    /// Record changes to the kernel's code.
    text_poke, set_text_poke: bool = 33, 1;
    /// Identify mapped files by build id (Linux 5.12).
    build_id, set_build_id: bool = 34, 1;
    /// Limit `inherit` to threads (Linux 5.13).
    inherit_thread, set_inherit_thread: bool = 35, 1;
    /// Leave the task at its next exec (Linux 5.13).
    remove_on_exec, set_remove_on_exec: bool = 36, 1;
    /// Send the task a `SIGTRAP` at each overflow (Linux 5.13).
    sigtrap, set_sigtrap: bool = 37, 1;
    /// Take user frames on the way back to user mode, not in the interrupt.
    defer_callchain, set_defer_callchain: bool = 38, 1;
    /// Receive the records that hold deferred user frames.
    defer_output, set_defer_output: bool = 39, 1;
}

bit_fields! {
    perf_event_attr.aux_action: u32, AUX_ACTION;
    /// Start with AUX tracing paused.
    aux_start_paused, set_aux_start_paused: bool = 0, 1;
    /// Pause the group's AUX tracing at each overflow.
    aux_pause, set_aux_pause: bool = 1, 1;
    /// Resume the group's AUX tracing at each overflow.
    aux_resume, set_aux_resume: bool = 2, 1;
}
