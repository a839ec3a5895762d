//! Which CPython a module is.

use super::layout::Layout;
use crate::runtimes::Image;

const IS_SUPPORTED_MACHINE: bool =
    cfg!(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_endian = "little"));

/// The release level of a candidate. Before it, the structures change from one build to the next.
const RELEASE_CANDIDATE: u8 = 0xc;

/// The releases that do not export their number, newest first, each with a symbol that it was the first to have.
const FIRST_SYMBOLS: [(u8, &str); 4] =
    [(10, "PyIter_Send"), (9, "PyFrame_GetCode"), (8, "Py_BytesMain"), (7, "PyContext_New")];

pub(super) struct Version {
    /// Such as `CPython 3.12`.
    pub(super) name: String,
    /// `None` if its frames cannot be read.
    pub(super) layout: Option<Layout>,
}

impl Version {
    pub(super) fn of(image: &Image<'_>) -> Self {
        let unsupported = |name: String| Self { name, layout: None };
        let minor = match image.export("Py_Version").and_then(|export| image.initial_bytes(&export)).as_deref() {
            Some(&[release, _, minor, 3, ..]) if release >> 4 >= RELEASE_CANDIDATE => minor,
            Some(&[_, _, minor, 3, ..]) => return unsupported(format!("a pre-release of CPython 3.{minor}")),
            Some(_) => return unsupported("a CPython of unknown version".into()),
            None => match FIRST_SYMBOLS.iter().find(|(_, symbol)| image.export(symbol).is_some()) {
                Some(&(minor, _)) => minor,
                None => return unsupported("CPython 3.6 or older".into()),
            },
        };
        let name = format!("CPython 3.{minor}");
        if !IS_SUPPORTED_MACHINE || !image.module.is_64_bit() {
            return unsupported(format!("{name} for this architecture"));
        }
        // That option puts two more words at the start of every object.
        if minor < 13 && image.export("_Py_ForgetReference").is_some() {
            return unsupported(format!("{name} built with Py_TRACE_REFS"));
        }
        let from_table = || {
            let table = image.module.read_at_address(image.export("_PyRuntime")?.address, Layout::TABLE_SIZE)?;
            Layout::from_table(minor, &table)
        };
        Self { name, layout: Layout::built_in(minor).or_else(from_table) }
    }
}
