//! The calls, against the running kernel.
#![allow(unsafe_code, reason = "the crate under test is unsafe to call")]

use perfuse_sys::*;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::{fs::File, ptr};

fn faults() -> perf_event_attr {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    attr.set_disabled(true);
    attr.set_exclude_kernel(true);
    attr.read_format = PERF_FORMAT_ID;
    attr
}

fn open(mut attr: perf_event_attr) -> io::Result<File> {
    // SAFETY: the attributes are whole and point to nothing, and the new descriptor has no other owner.
    unsafe {
        let fd = perf_event_open(&mut attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if fd < 0 { Err(io::Error::last_os_error()) } else { Ok(File::from_raw_fd(fd)) }
    }
}

/// The count and the id.
fn read(mut event: &File) -> [u64; 2] {
    let mut words = [[0; 8]; 2];
    event.read_exact(words.as_flattened_mut()).unwrap();
    words.map(u64::from_ne_bytes)
}

fn touch(pages: usize) {
    testkit::FreshPages::new(pages).touch();
}

#[testkit::test]
fn ioctls_switch_reset_and_identify_a_counter() {
    let event = open(faults()).unwrap();
    let (fd, mut id) = (event.as_raw_fd(), 0);
    touch(10);
    assert_eq!(read(&event)[0], 0);
    // SAFETY: the descriptor is an open event, and the pointer is to a local.
    unsafe {
        assert_eq!(ioctl::enable(fd, 0), 0);
        touch(100);
        assert_eq!(ioctl::disable(fd, PERF_IOC_FLAG_GROUP), 0);
        touch(100);
        assert!((100..120).contains(&read(&event)[0]), "{:?}", read(&event));
        assert_eq!((ioctl::reset(fd, 0), ioctl::id(fd, &mut id)), (0, 0));
    }
    assert_eq!(read(&event), [0, id]);
}

#[testkit::test]
fn the_kernel_knows_every_request() {
    let mut attr = faults();
    attr.sample_period = 1000;
    let event = open(attr).unwrap();
    let fd = event.as_raw_fd();
    let known = |result| result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ENOTTY);
    // SAFETY: the descriptor is an open event, and each pointer is to a live value of the right type.
    unsafe {
        assert_eq!((ioctl::period(fd, &5), ioctl::refresh(fd, 1000), ioctl::set_output(fd, -1)), (0, 0, 0));
        assert!(known(ioctl::set_filter(fd, c"1".as_ptr())));
        assert!(known(ioctl::set_bpf(fd, -1)));
        assert!(known(ioctl::pause_output(fd, 1)));
        assert!(known(ioctl::query_bpf(fd, &mut perf_event_query_bpf::default())));
        assert!(known(ioctl::modify_attributes(fd, &mut attr)));
        assert!(!known(libc::ioctl(fd, (PERF_EVENT_IOC_ENABLE + 200) as _, 0)));
    }
}

#[testkit::test]
fn prctl_switches_the_events_of_this_thread() {
    let event = open(faults()).unwrap();
    assert_eq!(enable_task_events(), 0);
    touch(100);
    assert_eq!(disable_task_events(), 0);
    touch(100);
    assert!((100..120).contains(&read(&event)[0]), "{:?}", read(&event));
}

#[testkit::test]
fn the_first_page_has_the_layout_and_bits_that_we_say() {
    let event = open(faults()).unwrap();
    let size = testkit::page_size();
    // SAFETY: a new mapping of an open event, which is disabled, so that the page does not change while it is copied.
    let page = unsafe {
        let start = libc::mmap(ptr::null_mut(), 3 * size, libc::PROT_READ, libc::MAP_SHARED, event.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        start.cast::<perf_event_mmap_page>().read_volatile()
    };
    assert_eq!((page.size, page.data_offset, page.data_size), (96, size as u64, 2 * size as u64));
    let capabilities = Capabilities { bits: page.capabilities };
    assert!(capabilities.cap_bit0_is_deprecated() && !capabilities.cap_bit0());
}

#[testkit::test]
fn the_table_of_this_architecture_fits_the_kernel() {
    let arch = Arch::HOST.unwrap();
    assert_eq!(u64::from(arch.syscall_number()), libc::SYS_perf_event_open as u64);
    let mut attr = faults();
    (attr.sample_type, attr.sample_regs_user) = (PERF_SAMPLE_REGS_USER, arch.general_registers());
    assert_eq!(open(attr).is_ok(), !arch.registers().is_empty());
}
