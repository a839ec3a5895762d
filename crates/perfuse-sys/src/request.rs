//! The numbers of the ioctls, which depend on the architecture.

/// How an architecture packs a direction into an ioctl's number.
#[derive(Clone, Copy)]
pub(crate) struct Directions {
    none: u32,
    write: u32,
    read: u32,
}

impl Directions {
    pub(crate) const GENERIC: Self = Self { none: 0, write: 1 << 30, read: 2 << 30 };
    pub(crate) const HPPA: Self = Self { none: 0, write: 2 << 30, read: 1 << 30 };
    /// MIPS, PowerPC and SPARC.
    pub(crate) const THREE_BITS: Self = Self { none: 1 << 29, write: 4 << 29, read: 2 << 29 };
}

/// Architectures without a table here, such as C-SKY and Hexagon, all use the generic encoding.
const HOST: Ioctls = match crate::Arch::HOST {
    Some(arch) => arch.ioctls(),
    None => Ioctls::new(Directions::GENERIC, size_of::<usize>() as u32),
};

macro_rules! requests {
    (|$pointer:ident| $($(#[$doc:meta])* $constant:ident, $field:ident = $number:literal, $($way:ident)+, $size:expr;)*) => {
        /// The ioctl numbers of one architecture. The `PERF_EVENT_IOC_*` constants are those of the host.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[doc(hidden)]
        pub struct Ioctls {
            $($(#[$doc])* pub $field: u32,)*
        }

        impl Ioctls {
            pub(crate) const fn new(directions: Directions, $pointer: u32) -> Self {
                Self { $($field: $(directions.$way |)+ ($size << 16) | ((b'$' as u32) << 8) | $number,)* }
            }

            pub(crate) fn named(self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($constant), u64::from(self.$field))),*].into_iter()
            }
        }

        $($(#[$doc])* pub const $constant: u32 = HOST.$field;)*
    };
}

requests! {
    |pointer|
    /// Starts the event. Takes [`PERF_IOC_FLAG_GROUP`](crate::PERF_IOC_FLAG_GROUP) or 0.
    PERF_EVENT_IOC_ENABLE, enable = 0, none, 0;
    /// Stops the event. Takes [`PERF_IOC_FLAG_GROUP`](crate::PERF_IOC_FLAG_GROUP) or 0.
    PERF_EVENT_IOC_DISABLE, disable = 1, none, 0;
    /// Starts the event for a number of overflows more.
    PERF_EVENT_IOC_REFRESH, refresh = 2, none, 0;
    /// Zeroes the count, but not the times. Takes [`PERF_IOC_FLAG_GROUP`](crate::PERF_IOC_FLAG_GROUP) or 0.
    PERF_EVENT_IOC_RESET, reset = 3, none, 0;
    /// Changes the period or frequency. Takes a pointer to a `u64`.
    PERF_EVENT_IOC_PERIOD, period = 4, write, 8;
    /// Sends records to another event's ring. Takes its descriptor, or -1 to undo.
    PERF_EVENT_IOC_SET_OUTPUT, set_output = 5, none, 0;
    /// Sets a tracepoint or address filter. Takes a C string.
    PERF_EVENT_IOC_SET_FILTER, set_filter = 6, write, pointer;
    /// Gets the event's id. Takes a pointer to a `u64`.
    PERF_EVENT_IOC_ID, id = 7, read, pointer;
    /// Attaches a BPF program. Takes its descriptor.
    PERF_EVENT_IOC_SET_BPF, set_bpf = 8, write, 4;
    /// Pauses (1) or resumes (0) writing to the ring.
    PERF_EVENT_IOC_PAUSE_OUTPUT, pause_output = 9, write, 4;
    /// Lists the BPF programs on the event's tracepoint. Takes a [`perf_event_query_bpf`](crate::perf_event_query_bpf).
    PERF_EVENT_IOC_QUERY_BPF, query_bpf = 10, read write, pointer;
    /// Changes a breakpoint. Takes a pointer to the new attributes.
    PERF_EVENT_IOC_MODIFY_ATTRIBUTES, modify_attributes = 11, write, pointer;
}
