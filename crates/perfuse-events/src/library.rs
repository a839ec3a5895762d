//! The calls into libpfm4, by its version 4 ABI.
#![allow(unsafe_code, reason = "calls a C library")]

use perfuse_sys::perf_event_attr;
use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

const OS_PERF_EVENT: c_int = 1;
const EVERY_MODE: c_int = 0x1f;
const PMU_CORE: c_int = 1;
const PMU_UNCORE: c_int = 2;
const ATTRIBUTE_UMASK: c_int = 1;
/// The library's own limit is in its header alone, and was below 1,000 in 2026.
const PMU_IDS: c_int = 4096;
/// The errors that mean a wrong name: of the event, of a unit mask or attribute, or in its syntax.
const WRONG_NAME: [c_int; 4] = [-4, -6, -8, -2];

#[repr(C)]
struct PmuInfo {
    name: *const c_char,
    description: *const c_char,
    size: usize,
    id: c_int,
    kind: c_int,
    events: c_int,
    first_event: c_int,
    limits: [c_int; 3],
    flags: c_uint,
}

#[repr(C)]
struct EventInfo {
    name: *const c_char,
    description: *const c_char,
    equivalent: *const c_char,
    size: usize,
    code: u64,
    pmu: c_int,
    data_type: c_int,
    index: c_int,
    attributes: c_int,
    reserved: c_int,
    flags: c_uint,
}

#[repr(C)]
struct AttributeInfo {
    name: *const c_char,
    description: *const c_char,
    equivalent: *const c_char,
    size: usize,
    code: u64,
    kind: c_int,
    index: c_int,
    control: c_int,
    flags: c_uint,
    default: u64,
}

#[repr(C)]
struct EncodeArguments {
    attr: *mut perf_event_attr,
    full_name: *mut *mut c_char,
    size: usize,
    results: [c_int; 4],
}

/// One of the library's tables that fits this machine.
#[derive(Debug)]
pub(crate) struct Pmu {
    name: String,
    pub(crate) core: bool,
    first_event: c_int,
}

#[derive(Debug)]
pub(crate) struct Library {
    /// The cores' tables first, and of those the model's own before the architecture's.
    pub(crate) pmus: Vec<Pmu>,
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArguments) -> c_int,
    event_info: unsafe extern "C" fn(c_int, c_int, *mut EventInfo) -> c_int,
    attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut AttributeInfo) -> c_int,
    next_event: unsafe extern "C" fn(c_int) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// The library has global state and no lock of its own.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
///
/// `text` must be null or a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().trim().into() }
}

impl Library {
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        let _turn = turn();
        // SAFETY: the functions have these types in every libpfm4, and the library is never unloaded. A `size` of zero
        // asks for the first version of a struct, which ours hold; all zeroes is a valid value of each.
        unsafe {
            let library = mem::ManuallyDrop::new(libloading::Library::new(path).map_err(|error| error.to_string())?);
            macro_rules! function {
                ($name:literal) => {
                    *library.get($name).map_err(|error| error.to_string())?
                };
            }
            let initialize: unsafe extern "C" fn() -> c_int = function!(b"pfm_initialize\0");
            let pmu_info: unsafe extern "C" fn(c_int, *mut PmuInfo) -> c_int = function!(b"pfm_get_pmu_info\0");
            let mut loaded = Self {
                pmus: Vec::new(),
                encode: function!(b"pfm_get_os_event_encoding\0"),
                event_info: function!(b"pfm_get_event_info\0"),
                attribute_info: function!(b"pfm_get_event_attr_info\0"),
                next_event: function!(b"pfm_get_event_next\0"),
                error_text: function!(b"pfm_strerror\0"),
            };
            // It fails only if it knows nothing of this machine, which is the same as having no names.
            let ids = if initialize() == 0 { PMU_IDS } else { 0 };
            let present = 1 << perfuse_sys::ByteOrder::NATIVE.bit_field_shift(32, 0, 1);
            for id in 0..ids {
                let mut info: PmuInfo = mem::zeroed();
                if pmu_info(id, &mut info) == 0
                    && info.flags & present != 0
                    && matches!(info.kind, PMU_CORE | PMU_UNCORE)
                {
                    let core = info.kind == PMU_CORE;
                    loaded.pmus.push(Pmu { name: string(info.name), core, first_event: info.first_event });
                }
            }
            loaded.pmus.sort_by_key(|pmu| (!pmu.core, pmu.name == "ix86arch"));
            Ok(loaded)
        }
    }

    /// The type and configuration of an event, or `None` if `pmu` has no such name.
    pub(crate) fn encode(&self, pmu: &Pmu, name: &str) -> Result<Option<perf_event_attr>, String> {
        let Ok(text) = CString::new(format!("{}::{name}", pmu.name)) else { return Ok(None) };
        let mut attr = perf_event_attr::default();
        let size = size_of::<EncodeArguments>();
        let mut arguments = EncodeArguments { attr: &raw mut attr, full_name: ptr::null_mut(), size, results: [0; 4] };
        let _turn = turn();
        // SAFETY: both structs state their sizes and outlive the call; the error's text is static.
        unsafe {
            match (self.encode)(text.as_ptr(), EVERY_MODE, OS_PERF_EVENT, &mut arguments) {
                0 => {}
                error if WRONG_NAME.contains(&error) => return Ok(None),
                error => return Err(string((self.error_text)(error))),
            }
        }
        if attr.exclude_user() || attr.exclude_kernel() {
            return Err("modes go after a colon, as in :u".into());
        }
        let mut plain = perf_event_attr::new(attr.type_, attr.config);
        (plain.config1, plain.config2) = (attr.config1, attr.config2);
        Ok(Some(plain))
    }

    /// The name and description of each event of `pmu`, once for each of its unit masks.
    pub(crate) fn events(&self, pmu: &Pmu) -> Vec<(String, String)> {
        let _turn = turn();
        let (mut events, mut index) = (Vec::new(), pmu.first_event);
        // SAFETY: as in `load`. The library checks the indices, and its strings are static.
        unsafe {
            let mut event: EventInfo = mem::zeroed();
            while index != -1 && (self.event_info)(index, OS_PERF_EVENT, &mut event) == 0 {
                let (name, before) = (string(event.name), events.len());
                for number in 0..event.attributes {
                    let mut mask: AttributeInfo = mem::zeroed();
                    if (self.attribute_info)(index, number, OS_PERF_EVENT, &mut mask) == 0
                        && mask.kind == ATTRIBUTE_UMASK
                    {
                        events.push((format!("{name}.{}", string(mask.name)), string(mask.description)));
                    }
                }
                if events.len() == before {
                    events.push((name, string(event.description)));
                }
                (event, index) = (mem::zeroed(), (self.next_event)(index));
            }
        }
        events
    }
}
