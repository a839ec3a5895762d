//! The registers of AArch64.

registers! {
    PERF_REG_ARM64_X0 = 0, "x0";
    PERF_REG_ARM64_X1 = 1, "x1";
    PERF_REG_ARM64_X2 = 2, "x2";
    PERF_REG_ARM64_X3 = 3, "x3";
    PERF_REG_ARM64_X4 = 4, "x4";
    PERF_REG_ARM64_X5 = 5, "x5";
    PERF_REG_ARM64_X6 = 6, "x6";
    PERF_REG_ARM64_X7 = 7, "x7";
    PERF_REG_ARM64_X8 = 8, "x8";
    PERF_REG_ARM64_X9 = 9, "x9";
    PERF_REG_ARM64_X10 = 10, "x10";
    PERF_REG_ARM64_X11 = 11, "x11";
    PERF_REG_ARM64_X12 = 12, "x12";
    PERF_REG_ARM64_X13 = 13, "x13";
    PERF_REG_ARM64_X14 = 14, "x14";
    PERF_REG_ARM64_X15 = 15, "x15";
    PERF_REG_ARM64_X16 = 16, "x16";
    PERF_REG_ARM64_X17 = 17, "x17";
    PERF_REG_ARM64_X18 = 18, "x18";
    PERF_REG_ARM64_X19 = 19, "x19";
    PERF_REG_ARM64_X20 = 20, "x20";
    PERF_REG_ARM64_X21 = 21, "x21";
    PERF_REG_ARM64_X22 = 22, "x22";
    PERF_REG_ARM64_X23 = 23, "x23";
    PERF_REG_ARM64_X24 = 24, "x24";
    PERF_REG_ARM64_X25 = 25, "x25";
    PERF_REG_ARM64_X26 = 26, "x26";
    PERF_REG_ARM64_X27 = 27, "x27";
    PERF_REG_ARM64_X28 = 28, "x28";
    PERF_REG_ARM64_X29 = 29, "x29";
    PERF_REG_ARM64_LR = 30, "lr";
    PERF_REG_ARM64_SP = 31, "sp";
    PERF_REG_ARM64_PC = 32, "pc";
    PERF_REG_ARM64_VG = 46, "vg";
}

constants! {
    /// One past the last general register.
    PERF_REG_ARM64_MAX: u32 = 33;
    /// One past the last register.
    PERF_REG_ARM64_EXTENDED_MAX: u32 = 47;
    /// The registers that only some CPUs have.
    PERF_REG_EXTENDED_MASK: u64 = 1 << 46;
}
