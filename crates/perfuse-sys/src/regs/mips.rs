//! The registers of MIPS.

registers! {
    PERF_REG_MIPS_PC = 0, "pc";
    PERF_REG_MIPS_R1 = 1, "r1";
    PERF_REG_MIPS_R2 = 2, "r2";
    PERF_REG_MIPS_R3 = 3, "r3";
    PERF_REG_MIPS_R4 = 4, "r4";
    PERF_REG_MIPS_R5 = 5, "r5";
    PERF_REG_MIPS_R6 = 6, "r6";
    PERF_REG_MIPS_R7 = 7, "r7";
    PERF_REG_MIPS_R8 = 8, "r8";
    PERF_REG_MIPS_R9 = 9, "r9";
    PERF_REG_MIPS_R10 = 10, "r10";
    PERF_REG_MIPS_R11 = 11, "r11";
    PERF_REG_MIPS_R12 = 12, "r12";
    PERF_REG_MIPS_R13 = 13, "r13";
    PERF_REG_MIPS_R14 = 14, "r14";
    PERF_REG_MIPS_R15 = 15, "r15";
    PERF_REG_MIPS_R16 = 16, "r16";
    PERF_REG_MIPS_R17 = 17, "r17";
    PERF_REG_MIPS_R18 = 18, "r18";
    PERF_REG_MIPS_R19 = 19, "r19";
    PERF_REG_MIPS_R20 = 20, "r20";
    PERF_REG_MIPS_R21 = 21, "r21";
    PERF_REG_MIPS_R22 = 22, "r22";
    PERF_REG_MIPS_R23 = 23, "r23";
    PERF_REG_MIPS_R24 = 24, "r24";
    PERF_REG_MIPS_R25 = 25, "r25";
    PERF_REG_MIPS_R26 = 26, "r26";
    PERF_REG_MIPS_R27 = 27, "r27";
    PERF_REG_MIPS_R28 = 28, "r28";
    PERF_REG_MIPS_R29 = 29, "r29";
    PERF_REG_MIPS_R30 = 30, "r30";
    PERF_REG_MIPS_R31 = 31, "r31";
}

constants! {
    /// One past the last register.
    PERF_REG_MIPS_MAX: u32 = 32;
}
