//! Messages to the recorder.

use crate::blocks::Block;
use crate::cpu::{self, Call};
use crate::next::{self, Timespec};
use crate::protocol::{self, MESSAGE_BYTES, PAGE_ADDRESS, Page};
use crate::sampler;
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering};

/// A sender sleeps for so many nanoseconds at a time while the rings are full, and at most so often.
const NAP: i64 = 100_000;
const MOST_NAPS: u32 = 2000;

const UNTRIED: u8 = 0;
const CONNECTED: u8 = 1;
const ABSENT: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(UNTRIED);
/// How far the recorder had come when it was last waited for in vain. It may have been killed.
static STALLED_AT: AtomicU64 = AtomicU64::new(u64::MAX);

/// The page, if there is a recorder. The first call that finds an environment comes before the program has threads.
pub(crate) fn connect() -> Option<&'static Page> {
    // SAFETY: it only reads the pointer, which the loader's own allocations find null.
    if STATE.load(Ordering::Acquire) == UNTRIED && !unsafe { next::environ }.is_null() {
        let is_mapped = map_page();
        STATE.store(if is_mapped { CONNECTED } else { ABSENT }, Ordering::Release);
        if let Some(page) = page() {
            let kind = if next::is_bypassed() { protocol::BYPASSED } else { protocol::STARTED };
            send(page, &page.without_stack[0], 0, [kind, 0, 0, 0]);
        }
    }
    if STATE.load(Ordering::Relaxed) == ABSENT {
        sampler::give_up();
    }
    page()
}

fn page() -> Option<&'static Page> {
    // SAFETY: the page is mapped for good, and has only atomics. Its file is never made shorter.
    (STATE.load(Ordering::Acquire) == CONNECTED).then(|| unsafe { &*(PAGE_ADDRESS as *const Page) })
}

fn map_page() -> bool {
    const AT_FDCWD: usize = -100isize as usize;
    const O_RDWR_CLOEXEC: usize = 0o2 | 0o2_000_000;
    const PROT_READ_WRITE: usize = 3;
    const MAP_SHARED_FIXED_NOREPLACE: usize = 0x1 | 0x10_0000;
    // SAFETY: the name and the path are C strings, and the mapping replaces none.
    unsafe {
        let path = next::getenv(protocol::VARIABLE.as_ptr());
        if path.is_null() {
            return false;
        }
        let file = cpu::call(Call::OpenAt, [AT_FDCWD, path.addr(), O_RDWR_CLOEXEC, 0, 0, 0]);
        let Ok(file) = usize::try_from(file) else { return false };
        let mapping = [PAGE_ADDRESS, size_of::<Page>(), PROT_READ_WRITE, MAP_SHARED_FIXED_NOREPLACE, file, 0];
        let address = cpu::call(Call::Mmap, mapping);
        cpu::call(Call::Close, [file, 0, 0, 0, 0, 0]);
        address as usize == PAGE_ADDRESS
    }
}

pub(crate) fn allocated(block: Block, size: u64, is_large: bool) {
    if let Some(page) = page() {
        let kind = if is_large { protocol::ALLOCATED_LARGE } else { protocol::ALLOCATED };
        let stack_bytes = page.stack_bytes.load(Ordering::Relaxed);
        send(page, &page.with_stack[0], stack_bytes, [kind, block.number.into(), block.bytes, size]);
    }
}

pub(crate) fn freed(block: Block) {
    if let Some(page) = page() {
        send(page, &page.without_stack[0], 0, [protocol::FREED, block.number.into(), block.bytes, 0]);
    }
}

/// A lost message would be a wrong total or a false leak, so it waits for room in the rings.
fn send(page: &Page, watched: &AtomicU64, stack_bytes: u64, message: [u64; 4]) {
    for naps in 0.. {
        let drained = page.drained.load(Ordering::Relaxed);
        let window = page.window.load(Ordering::Relaxed);
        let has_room = window == 0 || page.sent.load(Ordering::Relaxed).saturating_sub(drained) < window;
        if has_room || drained == STALLED_AT.load(Ordering::Relaxed) {
            break;
        }
        if naps == MOST_NAPS {
            STALLED_AT.store(drained, Ordering::Relaxed);
            break;
        }
        let nap = Timespec { seconds: 0, nanoseconds: NAP };
        // SAFETY: it reads the local.
        unsafe { cpu::call(Call::Nanosleep, [(&raw const nap).expose_provenance(), 0, 0, 0, 0, 0]) };
    }
    cpu::store_with(watched, message);
    page.sent.fetch_add(stack_bytes + MESSAGE_BYTES, Ordering::Relaxed);
}
