//! The message of a panic would vanish with the alternate screen, so it waits until that has been left.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// The messages so far, while they are held.
static HELD: Mutex<Option<String>> = Mutex::new(None);

fn held() -> MutexGuard<'static, Option<String>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds the messages of all threads, and writes them when it is dropped.
#[derive(Debug)]
pub(super) struct HeldPanics;

impl HeldPanics {
    pub(super) fn new() -> Self {
        // The hook stays for good, as a thread that is panicking may not take it away.
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |panic| match &mut *held() {
                Some(messages) => {
                    *messages += &format!("perfuse {panic}\n");
                    let backtrace = Backtrace::capture();
                    if backtrace.status() == BacktraceStatus::Captured {
                        *messages += &backtrace.to_string();
                    }
                }
                None => usual(panic),
            }));
        });
        *held() = Some(String::new());
        Self
    }
}

impl Drop for HeldPanics {
    fn drop(&mut self) {
        _ = io::stderr().write_all(held().take().unwrap_or_default().as_bytes());
    }
}
