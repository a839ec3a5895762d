//! The registers of 32-bit Arm.

registers! {
    PERF_REG_ARM_R0 = 0, "r0";
    PERF_REG_ARM_R1 = 1, "r1";
    PERF_REG_ARM_R2 = 2, "r2";
    PERF_REG_ARM_R3 = 3, "r3";
    PERF_REG_ARM_R4 = 4, "r4";
    PERF_REG_ARM_R5 = 5, "r5";
    PERF_REG_ARM_R6 = 6, "r6";
    PERF_REG_ARM_R7 = 7, "r7";
    PERF_REG_ARM_R8 = 8, "r8";
    PERF_REG_ARM_R9 = 9, "r9";
    PERF_REG_ARM_R10 = 10, "r10";
    PERF_REG_ARM_FP = 11, "fp";
    PERF_REG_ARM_IP = 12, "ip";
    PERF_REG_ARM_SP = 13, "sp";
    PERF_REG_ARM_LR = 14, "lr";
    PERF_REG_ARM_PC = 15, "pc";
}

constants! {
    /// One past the last register.
    PERF_REG_ARM_MAX: u32 = 16;
}
