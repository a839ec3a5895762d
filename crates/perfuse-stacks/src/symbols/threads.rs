//! Looking names up on several threads.

use std::sync::Mutex;
use std::thread;

pub(super) const MAX_THREADS: usize = 8;
/// Parsers of names recurse.
const THREAD_STACK: usize = 16 << 20;

/// Jobs that any thread may take the next of.
pub(super) struct Jobs<I>(Mutex<I>);

impl<I: Iterator> Iterator for &Jobs<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.lock().ok()?.next()
    }
}

/// Shares the jobs out among at most `threads`: the caller's, which does `own`, and others, whose outcomes it returns.
pub(super) fn share_out<I: Iterator + Send, T: Send>(
    jobs: I,
    threads: usize,
    own: impl FnOnce(&Jobs<I>),
    help: impl Fn(&Jobs<I>) -> T + Sync,
) -> Vec<T> {
    let threads = if threads > 1 { thread::available_parallelism().map_or(1, usize::from).min(threads) } else { 1 };
    let jobs = Jobs(Mutex::new(jobs));
    thread::scope(|scope| {
        let builder = || thread::Builder::new().name("perfuse-symbols".into()).stack_size(THREAD_STACK);
        // If no thread is to be had, the caller's does it all.
        let spawn = |_| builder().spawn_scoped(scope, || help(&jobs)).ok();
        let helpers: Vec<_> = (1..threads.min(MAX_THREADS)).filter_map(spawn).collect();
        own(&jobs);
        helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
