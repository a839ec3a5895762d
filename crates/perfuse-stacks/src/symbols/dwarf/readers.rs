//! A module's DWARF, with all that any thread has read of it.

use super::{Files, Outer, Question, Reader, Sections};
use crate::carried::Digest;
use crate::symbol::Frame;
use crate::symbols::threads::MAX_THREADS;
use crate::track::Module;
use std::sync::Arc;

#[derive(Default)]
pub(in crate::symbols) struct Dwarf {
    /// Once it has been looked for. There is none if the module has no DWARF.
    readers: Option<Vec<Reader>>,
    files: Files,
}

impl Dwarf {
    pub(in crate::symbols) fn of(sections: Arc<Sections>) -> Self {
        Self { readers: Some(vec![Reader::new(sections)]), files: Files::default() }
    }

    fn readers(&mut self, module: &Module) -> &mut [Reader] {
        self.readers.get_or_insert_with(|| Sections::load(module).map(Arc::new).map(Reader::new).into_iter().collect())
    }

    pub(in crate::symbols) fn sections(&mut self, module: &Module) -> Option<Arc<Sections>> {
        self.readers(module).first().map(|reader| Arc::clone(reader.sections()))
    }

    /// Innermost first. The last is the outer function, named as its symbol is. Without DWARF, that is given back.
    pub(in crate::symbols) fn frames<'a>(&mut self, question: Question<'a>) -> Result<Vec<Frame>, Outer<'a>> {
        let Some(first) = self.readers(question.module).first() else { return Err(question.outer) };
        let unit = first.sections().unit_at(question.address);
        let readers = self.readers.get_or_insert_default();
        let place = readers.iter().position(|reader| unit.is_some_and(|unit| reader.has_read(unit))).unwrap_or(0);
        Ok(readers[place].frames(unit, question, &mut self.files))
    }

    /// See [`Reader::economize`].
    pub(in crate::symbols) fn economize(&mut self, next_unit: Option<usize>, budget: usize) {
        self.readers.iter_mut().flatten().take(1).for_each(|reader| reader.economize(next_unit, budget));
    }

    /// Takes over what another thread has read, and keeps as many readers as there can be threads.
    pub(in crate::symbols) fn absorb(&mut self, other: Self) {
        self.files.merge(other.files);
        if let Some(readers) = &mut self.readers {
            readers.truncate(MAX_THREADS - 1);
            readers.extend(other.readers.into_iter().flatten());
        }
    }

    /// All but the digests.
    pub(in crate::symbols) fn free(&mut self) {
        self.readers = None;
    }

    /// The MD5 that DWARF 5 may have for a file that one of the frames so far has named.
    pub(in crate::symbols) fn digest(&self, path: &str) -> Option<Digest> {
        self.files.digest(path)
    }
}
