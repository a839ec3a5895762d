//! Values that each thread has its own of, for each owner.

use crate::system::fork_generation;
use std::{
    any::Any,
    cell::RefCell,
    marker::PhantomData,
    rc::Rc,
    sync::{Arc, Weak},
};

struct Entry {
    /// It also keeps the address from being another owner's.
    owner: Weak<()>,
    /// A value made before a `fork` holds the parent's events.
    generation: u32,
    value: Rc<dyn Any>,
}

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// A thread's value lasts until the thread ends, or until it next makes a value or drops an owner after this owner is
/// gone.
#[derive(Debug)]
pub(super) struct PerThread<T>(Option<Arc<()>>, PhantomData<fn() -> T>);

impl<T: 'static> PerThread<T> {
    pub(super) fn new() -> Self {
        Self(Some(Arc::new(())), PhantomData)
    }

    fn owner(&self) -> &Arc<()> {
        self.0.as_ref().expect("it is taken only by drop")
    }

    /// The calling thread's value, if it has one.
    #[inline]
    pub(super) fn existing(&self) -> Option<Rc<T>> {
        let (owner, generation) = (Arc::as_ptr(self.owner()), fork_generation());
        let is_ours = |entry: &&Entry| entry.owner.as_ptr() == owner && entry.generation == generation;
        let found = ENTRIES.try_with(|entries| Some(entries.borrow().iter().find(is_ours)?.value.clone()));
        found.ok().flatten()?.downcast().ok()
    }

    /// The calling thread's value. While the thread is ending, one is made each time.
    #[inline]
    pub(super) fn get(&self, make: impl FnOnce() -> T) -> Rc<T> {
        self.existing().unwrap_or_else(|| {
            sweep();
            let value = Rc::new(make());
            let entry =
                Entry { owner: Arc::downgrade(self.owner()), generation: fork_generation(), value: value.clone() };
            _ = ENTRIES.try_with(|entries| entries.borrow_mut().push(entry));
            value
        })
    }
}

#[cold]
fn sweep() {
    let is_stale = |entry: &mut Entry| entry.owner.strong_count() == 0 || entry.generation != fork_generation();
    // They are dropped after the borrow, as a value may hold an owner.
    let _stale = ENTRIES.try_with(|entries| entries.borrow_mut().extract_if(.., is_stale).collect::<Vec<_>>());
}

impl<T> Drop for PerThread<T> {
    fn drop(&mut self) {
        self.0 = None;
        sweep();
    }
}
