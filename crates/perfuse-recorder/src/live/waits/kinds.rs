//! What a thread waits for, by the functions of the kernel that it waits in.

use crate::model::{Context, Stack, WaitKind};
use perfuse::system::BlockedThread;
use perfuse_records::CpuMode;
use perfuse_stacks::Symbolizer;
use rustc_hash::FxHashMap;

/// How the names of functions start, after any underscores. The first kind that fits is taken.
const SIGNS: &[(WaitKind, &str)] = &[
    (WaitKind::PageFault, "handle_mm_fault do_user_addr_fault do_page_fault handle_userfault"),
    (WaitKind::Lock, "futex_ do_futex rt_mutex_ do_semtimedop locks_lock_ flock_lock_ posix_lock_ fcntl_setlk"),
    (WaitKind::Poll, "ep_poll do_epoll_ do_poll do_sys_poll do_select poll_schedule_timeout io_cqring_wait"),
    (WaitKind::Poll, "inet_csk_accept inet_csk_wait_for_connect unix_accept do_accept"),
    (WaitKind::Pipe, "pipe_ anon_pipe_ fifo_open wait_for_partner"),
    (WaitKind::Network, "sk_wait_ sk_stream_wait_ skb_wait_ sock_ tcp_ udp_ inet_ inet6_ unix_"),
    (WaitKind::Sleep, "do_nanosleep hrtimer_nanosleep common_nsleep alarm_timer_nsleep timerfd_read"),
    (WaitKind::Sleep, "sigsuspend do_sigtimedwait do_sys_pause x64_sys_pause arm64_sys_pause ia32_sys_pause"),
    (WaitKind::Child, "do_wait kernel_wait kernel_clone wait_for_vfork_done"),
    // These are read like files.
    (WaitKind::Other, "n_tty_ tty_ eventfd_read inotify_read signalfd_"),
    (WaitKind::File, "io_schedule folio_wait_ wait_on_page wait_on_buffer filemap_ submit_bio blk_ rq_qos_ iomap_"),
    (WaitKind::File, "balance_dirty_pages wb_wait_ jbd2_ ext4_ xfs_ xlog_ btrfs_ f2fs_ nfs_ rpc_wait_ fuse_"),
    (WaitKind::File, "request_wait_answer vfs_ path_openat filename_lookup iterate_dir do_fsync ksys_sync"),
];

fn kind_of_function(name: &str) -> Option<WaitKind> {
    let name = name.trim_start_matches('_');
    SIGNS.iter().find(|(_, starts)| starts.split(' ').any(|start| name.starts_with(start))).map(|&(kind, _)| kind)
}

/// For a thread that is seen from outside, where only the innermost function is known.
pub(in crate::live) fn kind_of_blocked(thread: &BlockedThread) -> WaitKind {
    match thread.channel() {
        _ if !thread.is_in_system_call() => WaitKind::PageFault,
        // Sockets and terminals have it in common.
        Some(channel) if channel == "wait_woken" && thread.has_socket_argument() => WaitKind::Network,
        channel => channel.and_then(|name| kind_of_function(&name)).unwrap_or(WaitKind::Other),
    }
}

/// Tells the kind of a wait from the kernel's part of its stack.
#[derive(Debug)]
pub(in crate::live) struct Kinds {
    symbolizer: Symbolizer,
    by_address: FxHashMap<u64, Option<WaitKind>>,
}

impl Kinds {
    pub(in crate::live) fn new() -> Self {
        Self { symbolizer: Symbolizer::new().inlines(false).lines(false), by_address: FxHashMap::default() }
    }

    /// The innermost function that says anything decides, except that a page fault is one whatever it waits for.
    pub(in crate::live) fn of(&mut self, stack: &Stack, context: &Context) -> WaitKind {
        let mut innermost = None;
        for &frame in stack.frames.iter().take_while(|frame| frame.mode() == Some(CpuMode::Kernel)) {
            let look_up = || {
                let symbol = self.symbolizer.resolve(context.processes(), context.locate(None, frame)?)?;
                kind_of_function(symbol.name())
            };
            match *self.by_address.entry(frame.address().unwrap_or(0)).or_insert_with(look_up) {
                Some(WaitKind::PageFault) => return WaitKind::PageFault,
                kind => innermost = innermost.or(kind),
            }
        }
        innermost.unwrap_or(WaitKind::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_functions_tell_files_and_page_faults() {
        let kinds =
            ["folio_wait_bit_common", "__jbd2_log_wait_for_space", "__handle_mm_fault", "n_tty_read", "schedule"];
        let [file, fault, other] = [WaitKind::File, WaitKind::PageFault, WaitKind::Other].map(Some);
        assert_eq!(kinds.map(kind_of_function), [file, file, fault, other, None]);
    }
}
