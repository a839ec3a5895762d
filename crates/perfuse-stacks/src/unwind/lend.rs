//! Lending work to threads that may be slow to come for it.
//!
//! A scope waits until each of its jobs has run. On a machine whose CPUs are all busy that is several milliseconds, also
//! for a job that finds nothing left to do. Here the lender waits only for the threads that have begun.
#![allow(unsafe_code)] // The loan's lifetime is kept by a lock, not by the types.

use rayon_core::ThreadPool;
use std::sync::{Arc, PoisonError, RwLock};

type Work<'a> = &'a (dyn Fn() + Sync + 'a);

/// Dropping it takes the work back.
struct Loan(Arc<RwLock<Option<Work<'static>>>>);

impl Drop for Loan {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Calls `own`. Up to `helpers` of the pool's threads call `work`, if they come before that returns.
pub(super) fn lend(pool: &ThreadPool, helpers: usize, work: Work<'_>, own: impl FnOnce()) {
    // SAFETY: the reference is used only under the lock for reading, and the loan takes it away under the lock for
    // writing before this function returns or unwinds.
    let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let loan = Loan(Arc::new(RwLock::new(Some(work))));
    for _ in 0..helpers {
        let lent = Arc::clone(&loan.0);
        pool.spawn(move || lent.read().unwrap_or_else(PoisonError::into_inner).iter().for_each(|work| work()));
    }
    own();
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::sync::{Barrier, mpsc};

    #[test]
    fn only_a_helper_that_has_begun_is_waited_for() {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (release, held) = mpsc::channel::<()>();
        pool.spawn(move || _ = held.recv());
        let calls = AtomicU32::new(0);
        lend(&pool, 1, &|| _ = calls.fetch_add(100, Ordering::SeqCst), || {});
        drop(release);

        let begun = Barrier::new(2);
        let work = || {
            begun.wait();
            std::thread::sleep(std::time::Duration::from_millis(20));
            calls.fetch_add(1, Ordering::SeqCst);
        };
        lend(&pool, 1, &work, || _ = begun.wait());
        assert_eq!(calls.load(Ordering::SeqCst), 1);
    }
}
