//! Macros for the kernel's numbered kinds and flag words.

/// Defines an enum over the kernel's codes that keeps those it does not know.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident($int:ty) { $($(#[$variant_doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            /// A code that this version has no name for. A later one may have: to test for it, convert to the number.
            Other($int),
        }

        impl From<$int> for $name {
            fn from(code: $int) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    other => Self::Other(other),
                }
            }
        }

        impl From<$name> for $int {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => $code,)*
                    $name::Other(code) => code,
                }
            }
        }
    };
}

/// Defines a word of flags, with a method for each.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident { $($(#[$flag_doc:meta])* $flag:ident = $bit:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub(crate) u64);

        impl $name {
            /// The flags as the kernel numbers them, with any that have no method here.
            pub fn bits(self) -> u64 {
                self.0
            }

            $($(#[$flag_doc])*
            pub fn $flag(self) -> bool {
                self.0 & (1 << $bit) != 0
            })*
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                crate::codes::debug_flags(f, self.0, &[$(($bit, stringify!($flag))),*])
            }
        }
    };
}

pub(crate) fn debug_flags(f: &mut std::fmt::Formatter<'_>, bits: u64, names: &[(u8, &str)]) -> std::fmt::Result {
    let mut set = f.debug_set();
    for (bit, name) in names {
        if bits & (1 << bit) != 0 {
            set.entry(&format_args!("{name}"));
        }
    }
    set.finish()
}
