//! How interpreted frames travel in a recording: as addresses that no machine has, which an attachment describes.

use crate::model::{Context, Frame, InterpretedFrame, InterpretedId};
use crate::scripts::OwnedSource;
use perfuse_stacks::SourceFile;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The name of the attachment.
pub(crate) const LANGUAGES: &str = "languages";
const VERSION: u32 = 1;
/// The upper half of the address of an interpreted frame. The lower half is its number.
const TAG: u64 = 0x9e3f_a5c1;

#[derive(Debug, Default, Deserialize, Serialize)]
struct Attachment {
    version: u32,
    /// The paths of the modules that hold a runtime's own code.
    runtime_modules: Vec<String>,
    functions: Vec<Function>,
    /// By the functions' files, as far as they could be vouched for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sources: BTreeMap<String, Source>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Source {
    path: String,
    md5: [u8; 16],
    /// Whose process ran it.
    user: u32,
}

impl Source {
    fn of(context: &Context, file: &str) -> Option<Self> {
        let OwnedSource { file, user } = context.languages.script_named(file)?.owned_source()?;
        Some(Self { path: file.path().to_str()?.into(), md5: file.digest()?, user })
    }
}

#[derive(Debug, Deserialize, Serialize)]
struct Function {
    runtime: String,
    name: String,
    file: Option<String>,
    first_line: Option<u32>,
    frames: Vec<Line>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Line {
    id: u32,
    line: Option<u32>,
}

/// The word that stands for a frame in a call chain.
pub(crate) fn address_of(id: InterpretedId) -> u64 {
    TAG << 32 | u64::from(id.0)
}

#[inline]
pub(super) fn is_interpreted(address: u64) -> bool {
    address >> 32 == TAG
}

/// The attachment that describes these frames.
pub(crate) fn encode(context: &Context, ids: impl Iterator<Item = InterpretedId>) -> Vec<u8> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    let mut attachment = Attachment { version: VERSION, ..Attachment::default() };
    let mut places = FxHashMap::default();
    for id in ids {
        let frame = context.interpreted(id);
        let place = *places.entry(InterpretedFrame { line: None, ..frame.clone() }).or_insert_with_key(|function| {
            attachment.functions.push(Function {
                runtime: function.runtime.to_string(),
                name: function.function.to_string(),
                file: function.file.as_deref().map(String::from),
                first_line: function.first_line,
                frames: Vec::new(),
            });
            attachment.functions.len() - 1
        });
        attachment.functions[place].frames.push(Line { id: id.0, line: frame.line });
    }
    let files: BTreeSet<_> = attachment.functions.iter().filter_map(|function| function.file.as_ref()).collect();
    attachment.sources =
        files.into_iter().filter_map(|file| Some((file.clone(), Source::of(context, file)?))).collect();
    let paths = context.languages.runtime_paths.iter();
    attachment.runtime_modules = paths.map(|path| String::from_utf8_lossy(path).into()).collect();
    attachment.runtime_modules.sort_unstable();
    serde_json::to_vec(&attachment).expect("there are only strings and numbers")
}

/// The interpreted frames of a recording, by their addresses.
#[derive(Debug, Default)]
pub(crate) struct StoredFrames(FxHashMap<u64, Frame>);

impl StoredFrames {
    /// Reads an attachment, and tells the context of all that it describes.
    pub(crate) fn decode(bytes: &[u8], context: &mut Context) -> Result<Self, String> {
        let attachment: Attachment = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if attachment.version != VERSION {
            return Err(format!("its language frames are of version {}; use a later perfuse", attachment.version));
        }
        for path in attachment.runtime_modules {
            context.tracker.add_runtime_path(path.as_bytes());
            context.languages.runtime_paths.insert(path.into_bytes());
        }
        let mut stored = Self::default();
        for Function { runtime, name, file, first_line, frames } in attachment.functions {
            let function = InterpretedFrame {
                runtime: runtime.into(),
                function: name.into(),
                file: file.map(Into::into),
                first_line,
                line: None,
            };
            for Line { id, line } in frames {
                let frame = context.intern(InterpretedFrame { line, ..function.clone() });
                stored.0.extend(frame.map(|frame| (address_of(InterpretedId(id)), frame)));
            }
        }
        for (file, Source { path, md5, user }) in attachment.sources {
            if let Some(script) = context.languages.script_named(&file) {
                let file = SourceFile::recorded(&context.tracker, path.into(), md5, user);
                script.set_recorded(OwnedSource { file, user });
            }
        }
        Ok(stored)
    }

    /// A recording that was never finished describes none of its frames.
    pub(super) fn get(&self, address: u64) -> Option<Frame> {
        self.0.get(&address).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_stacks::{Search, Tracker};

    /// Recordings that exist hold text of this form.
    const FROZEN: &str = r#"{"version":1,"runtime_modules":["/usr/bin/python3"],"functions":[{"runtime":"python","name":"Parser.parse","file":"/app/parser.py","first_line":3,"frames":[{"id":0,"line":7},{"id":1,"line":null}]}]}"#;

    #[test]
    fn the_attachment_is_frozen() {
        let mut context = Context::new(Tracker::new(Search::nowhere()), Vec::new());
        let stored = StoredFrames::decode(FROZEN.as_bytes(), &mut context).unwrap();
        let Some(Frame::Interpreted(id)) = stored.get(0x9e3f_a5c1_0000_0000) else { panic!("{stored:?}") };
        assert_eq!((&*context.interpreted(id).function, context.interpreted(id).line), ("Parser.parse", Some(7)));
        assert_eq!(stored.get(0x9e3f_a5c1_0000_0002), None);
        assert_eq!(encode(&context, [1, 0].into_iter().map(InterpretedId)), FROZEN.as_bytes());
    }
}
