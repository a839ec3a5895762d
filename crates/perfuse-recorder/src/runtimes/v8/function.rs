//! The names of functions, and the files and lines of their scripts.

use super::heap::{Heap, Object, field, small_integer};
use super::seen::Mark;
use super::text;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::Instant;

// The fields of a `Script`.
const SOURCE: u64 = 8;
const NAME: u64 = 16;
const LINE_OFFSET: u64 = 24;
const ID: u64 = 64;
const WRAPPED_ARGUMENTS: u64 = 72;
/// In a `DebugInfo`, which up to V8 11 stands in for the script of a function that an inspector has looked at.
const DEBUGGED_SCRIPT: u64 = 24;

// The fields and flags of a `ScopeInfo`.
const FLAGS: u64 = 8;
const LOCALS: u64 = 24;
const AFTER_LOCALS: u64 = 32;
const HAS_CLASS_VARIABLE: u32 = 1 << 10;
const IS_FUNCTION: u32 = 1 << 14;
/// From this many on, the names of locals are in one hash table.
const MAX_INLINE_LOCALS: u64 = 75;

const TOP_LEVEL: &str = "(top level)";
const ANONYMOUS: &str = "(anonymous)";

#[derive(Debug)]
pub(super) struct Script {
    pub(super) file: Option<Arc<str>>,
    /// Its number, which no other script of the isolate has had.
    pub(super) id: Mark,
    /// Whether it may be one of a series that are compiled and freed in turn. Their objects are apt to get the very
    /// addresses that those of an earlier one had, so that addresses do not tell them apart.
    pub(super) is_transient: bool,
    first_read: Instant,
    /// Whether it is the body of a function, as a CommonJS module is.
    is_wrapped: bool,
    line_offset: i32,
    line_starts: Option<Vec<u32>>,
}

impl Script {
    fn read(heap: &Heap, script: &Object, are_addresses_reused: bool) -> Option<Self> {
        let first_read = Instant::now();
        let file = file_name(text::name(heap, script.word(NAME)?)?);
        let line_starts = text::line_starts(heap, script.word(SOURCE)?);
        let arguments = heap.any(script.word(WRAPPED_ARGUMENTS)?);
        // The strings may be young, and have moved while they were read.
        if heap.any(script.pointer)?.bytes(SOURCE, 16) != script.bytes(SOURCE, 16) {
            return None;
        }
        Some(Self {
            is_transient: file.is_none() || are_addresses_reused,
            first_read,
            file,
            id: Mark::of(script, ID, 8)?,
            is_wrapped: arguments.is_some_and(|array| heap.layout.types.word_arrays.contains(&array.instance_type)),
            line_offset: small_integer(script.word(LINE_OFFSET)?)?,
            line_starts,
        })
    }

    /// Whether a function of it, whose objects are where a sample's frame says, can be taken for the frame's.
    pub(super) fn can_have_run(&self, taken: Instant) -> bool {
        !self.is_transient || self.first_read <= taken
    }

    pub(super) fn line(&self, position: u32) -> Option<u32> {
        let earlier = self.line_starts.as_ref()?.partition_point(|&start| start <= position);
        (earlier as u32 + 1).checked_add_signed(self.line_offset)
    }
}

/// An ES module is named by its URL, and code from `eval` not at all.
fn file_name(name: String) -> Option<Arc<str>> {
    match name.strip_prefix("file://").and_then(|url| url.split(['?', '#']).next()) {
        Some(path) => Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into()),
        None => (!name.is_empty()).then(|| name.into()),
    }
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub(super) name: Arc<str>,
    pub(super) first_line: Option<u32>,
    pub(super) script: Arc<Script>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ScriptKey {
    pointer: u64,
    id: u64,
    source: u64,
}

#[derive(Debug, Default)]
pub(super) struct Scripts {
    known: FxHashMap<ScriptKey, Arc<Script>>,
    /// Whether the bytecode of one script has been seen to take the place of another's of its size.
    pub(super) are_addresses_reused: bool,
    /// Roughly how many bytes they take.
    pub(super) weight: usize,
}

impl Scripts {
    /// The function of a `SharedFunctionInfo` that has been compiled.
    pub(super) fn function(&mut self, heap: &Heap, shared: &Object) -> Option<Function> {
        let script = self.script(heap, shared.word(heap.layout.shared_script)?)?;
        let scope = heap.object(shared.word(heap.layout.shared_scope_info)?, heap.layout.types.scope_info)?;
        let flags = scope.word(FLAGS)?;
        // They were a small integer, and then became a plain one.
        let flags = small_integer(flags).map_or(flags as u32, i32::cast_unsigned);
        let top_level = |script: Arc<Script>| Function { name: TOP_LEVEL.into(), first_line: script.line(0), script };
        if flags & IS_FUNCTION == 0 {
            return Some(top_level(script));
        }

        let locals = scope.count(LOCALS)?;
        let names = if locals < MAX_INLINE_LOCALS { locals } else { 1 };
        let variables = FLAGS + 8 * heap.layout.scope_variables_index;
        let tail = variables + 8 * (names + locals + u64::from(flags & HAS_CLASS_VARIABLE != 0));
        let word = |offset| heap.memory.u64(field(scope.pointer, offset));
        // The name and its slot, the inferred name, and then the position unless that has a place before the variables.
        let start = small_integer(word(if variables == AFTER_LOCALS { tail + 24 } else { AFTER_LOCALS })?)?;
        if script.is_wrapped && start <= 0 {
            return Some(top_level(script));
        }
        let mut name = text::name(heap, word(tail)?)?;
        if name.is_empty() {
            name = text::name(heap, word(tail + 16)?)?;
        }
        let name = if name.is_empty() { ANONYMOUS.into() } else { name.into() };
        Some(Function { name, first_line: u32::try_from(start).ok().and_then(|start| script.line(start)), script })
    }

    fn script(&mut self, heap: &Heap, pointer: u64) -> Option<Arc<Script>> {
        let mut script = heap.any(pointer)?;
        if script.instance_type == heap.layout.types.debug_info {
            script = heap.any(script.word(DEBUGGED_SCRIPT)?)?;
        }
        if script.instance_type != heap.layout.types.script {
            return None;
        }
        let key = ScriptKey { pointer: script.pointer, id: script.word(ID)?, source: script.word(SOURCE)? };
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        let script = Arc::new(Script::read(heap, &script, self.are_addresses_reused)?);
        self.weight += 256 + script.file.as_deref().map_or(0, str::len);
        self.weight += script.line_starts.as_deref().map_or(0, size_of_val);
        self.known.insert(key, script.clone());
        Some(script)
    }
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_modules_url_becomes_its_path() {
        let name = |name: &str| file_name(name.into());
        assert_eq!(name("file:///a%20b/%C3%A9.mjs?v=2").as_deref(), Some("/a b/é.mjs"));
        assert_eq!(name("/a%20b?.js").as_deref(), Some("/a%20b?.js"));
        assert_eq!(name(""), None);
    }
}
