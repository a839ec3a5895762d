//! The registers of s390x.

registers! {
    PERF_REG_S390_R0 = 0, "r0";
    PERF_REG_S390_R1 = 1, "r1";
    PERF_REG_S390_R2 = 2, "r2";
    PERF_REG_S390_R3 = 3, "r3";
    PERF_REG_S390_R4 = 4, "r4";
    PERF_REG_S390_R5 = 5, "r5";
    PERF_REG_S390_R6 = 6, "r6";
    PERF_REG_S390_R7 = 7, "r7";
    PERF_REG_S390_R8 = 8, "r8";
    PERF_REG_S390_R9 = 9, "r9";
    PERF_REG_S390_R10 = 10, "r10";
    PERF_REG_S390_R11 = 11, "r11";
    PERF_REG_S390_R12 = 12, "r12";
    PERF_REG_S390_R13 = 13, "r13";
    PERF_REG_S390_R14 = 14, "r14";
    PERF_REG_S390_R15 = 15, "r15";
    PERF_REG_S390_FP0 = 16, "fp0";
    PERF_REG_S390_FP1 = 17, "fp1";
    PERF_REG_S390_FP2 = 18, "fp2";
    PERF_REG_S390_FP3 = 19, "fp3";
    PERF_REG_S390_FP4 = 20, "fp4";
    PERF_REG_S390_FP5 = 21, "fp5";
    PERF_REG_S390_FP6 = 22, "fp6";
    PERF_REG_S390_FP7 = 23, "fp7";
    PERF_REG_S390_FP8 = 24, "fp8";
    PERF_REG_S390_FP9 = 25, "fp9";
    PERF_REG_S390_FP10 = 26, "fp10";
    PERF_REG_S390_FP11 = 27, "fp11";
    PERF_REG_S390_FP12 = 28, "fp12";
    PERF_REG_S390_FP13 = 29, "fp13";
    PERF_REG_S390_FP14 = 30, "fp14";
    PERF_REG_S390_FP15 = 31, "fp15";
    PERF_REG_S390_MASK = 32, "mask";
    PERF_REG_S390_PC = 33, "pc";
}

constants! {
    /// One past the last register.
    PERF_REG_S390_MAX: u32 = 34;
}
