//! The text of the hottest source lines.

use super::stacks::Stacks;
use crate::intern::NONE;
use crate::model::Profile;
use crate::text::printable;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const MOST_LINES: usize = 2000;
const MOST_CHARACTERS: usize = 200;
const LARGEST_FILE: u64 = 8 << 20;
/// Debug info can name any file, and the page is made to be passed on: only what looks like source code goes into it.
const EXTENSIONS: &str =
    "c h cc hh cpp hpp cxx hxx c++ tcc inl inc m mm s asm rs go zig swift d nim ml hs f f90 adb cu";

/// The text of lines, by their number in `stacks`.
pub(super) fn texts(profile: &Profile, stacks: &Stacks) -> BTreeMap<u32, String> {
    let mut heat: Vec<(u64, u32)> = (0..stacks.lines.values.len() as u32).map(|line| (0, line)).collect();
    for (entry, &(_, mut site)) in profile.entries.iter().zip(&stacks.leaves) {
        while site != NONE {
            let (outer, line) = stacks.sites[site];
            heat[line as usize].0 += entry.samples;
            site = outer;
        }
    }
    heat.sort_unstable_by(|a, b| b.cmp(a));
    let mut hottest: Vec<_> = heat.iter().take(MOST_LINES).map(|&(_, id)| (stacks.lines[id], id)).collect();
    hottest.sort_unstable_by_key(|(line, _)| (line.file, line.module));

    let (code, mut texts) = (&profile.code, BTreeMap::new());
    for same in hottest.chunk_by(|a, b| (a.0.file, a.0.module) == (b.0.file, b.0.module)) {
        let binary = &code.strings[code.modules[same[0].0.module as usize].path];
        let Some(source) = read(Path::new(&code.strings[same[0].0.file]), Path::new(binary)) else { continue };
        let lines: Vec<_> = source.lines().collect();
        for (line, id) in same {
            if let Some(text) = lines.get(line.number as usize - 1) {
                let text: String = text.trim().replace('\t', " ").chars().take(MOST_CHARACTERS).collect();
                texts.insert(*id, printable(&text).into_owned());
            }
        }
    }
    texts
}

/// A source file, unless it has changed since the binary was built and so would show the wrong lines.
fn read(source: &Path, binary: &Path) -> Option<String> {
    let source = source.is_absolute().then(|| source.canonicalize().ok())??;
    let extension = source.extension()?.to_str()?;
    let (file, built) = (fs::metadata(&source).ok()?, fs::metadata(binary).ok()?.modified().ok()?);
    let usable = EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
        && file.is_file()
        && file.len() <= LARGEST_FILE
        && file.modified().ok()? <= built;
    usable.then(|| fs::read(source).ok())?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
