//! Numbers and names as people read them.

use perfuse_records::Printable;
pub(crate) use perfuse_stacks::means_function;
use std::borrow::Cow;
use unicode_width::UnicodeWidthStr;

/// A name from a measured program, with nothing left in it that a terminal would act on.
pub(crate) fn printable(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        name.into()
    } else {
        Printable(name).to_string().into()
    }
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A stack after a lead, as `main > run > wait`. In a terminal its outer frames give way.
pub(crate) fn chain(lead: &str, names: &[impl AsRef<str>], width: Option<usize>) -> String {
    const BETWEEN: &str = " > ";
    const CUT: &str = "… > ";
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(lead.width() + CUT.width()));
    let mut shown = Vec::new();
    let mut used = 0;
    for name in names.iter().rev() {
        let name = crate::shorten(&printable(name.as_ref()), (room / 2).max(16)).into_owned();
        used += name.width() + BETWEEN.len();
        if used > room && !shown.is_empty() {
            break;
        }
        shown.push(name);
    }
    shown.reverse();
    format!("{lead}{}{}", if shown.len() < names.len() { CUT } else { "" }, shown.join(BETWEEN))
}
