//! Finding the threads and processes that are born anywhere on the machine, without being told.

use perfuse::system;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Of more births than this between two looks, the earlier are left to the listing.
const MAX_BIRTHS: u32 = 128;

#[derive(Debug)]
pub(super) struct Newcomers {
    /// Its last field is the id that was given out last.
    loadavg: Option<File>,
    last_id: u32,
    /// The processes of the last listing, in order.
    listed: Vec<u32>,
}

impl Newcomers {
    pub(super) fn new() -> Self {
        let mut new = Self { loadavg: File::open("/proc/loadavg").ok(), last_id: 0, listed: system::processes() };
        new.last_id = new.read_last_id().unwrap_or(0);
        new
    }

    fn read_last_id(&self) -> Option<u32> {
        let mut text = [0; 128];
        let length = self.loadavg.as_ref()?.read_at(&mut text, 0).ok()?;
        str::from_utf8(&text[..length]).ok()?.trim_end().rsplit(' ').next()?.parse().ok()
    }

    /// The ids given out since the last call, which is quick. Ids wrap around and are then skipped where they are in use,
    /// so some may be of older tasks.
    pub(super) fn by_id(&mut self) -> Vec<u32> {
        let newest = self.read_last_id().unwrap_or(self.last_id);
        let known = std::mem::replace(&mut self.last_id, newest).max(newest.saturating_sub(MAX_BIRTHS));
        (known + 1..=newest).filter(|id| self.listed.binary_search(id).is_err()).collect()
    }

    /// The processes that the last listing lacked, which is slow and misses none that lives.
    pub(super) fn by_listing(&mut self) -> Vec<u32> {
        let earlier = std::mem::replace(&mut self.listed, system::processes());
        self.listed.iter().copied().filter(|pid| earlier.binary_search(pid).is_err()).collect()
    }
}
