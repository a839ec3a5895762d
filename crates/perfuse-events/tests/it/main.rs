//! Integration tests of `perfuse-events`. The expected encodings are those of Intel's and AMD's manuals.

#[cfg(target_arch = "x86_64")]
mod x86;

use perfuse::{ErrorKind, event::Catalog};
use perfuse_events::Libpfm;
use std::sync::Arc;

#[testkit::test]
fn a_missing_library_is_named_only_where_it_would_help() {
    let catalog = Catalog::new().with_vendor(Arc::new(Libpfm::at("./libpfm.so.4")));
    let error = catalog.parse("mem_load_retired.l3_miss").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingLibrary);
    assert!(error.to_string().contains("install the package libpfm4"), "{error}");

    let error = catalog.parse("cylces").unwrap_err();
    assert!(error.to_string().contains("did you mean cycles"), "{error}");
    assert_eq!(catalog.parse("page-faults").unwrap().name(), "page-faults");
}

fn main() -> std::process::ExitCode {
    testkit::main()
}
