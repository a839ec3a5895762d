//! The registers of HPPA. `r0` holds the status word.

registers! {
    PERF_REG_PARISC_R0 = 0, "r0";
    PERF_REG_PARISC_R1 = 1, "r1";
    PERF_REG_PARISC_R2 = 2, "r2";
    PERF_REG_PARISC_R3 = 3, "r3";
    PERF_REG_PARISC_R4 = 4, "r4";
    PERF_REG_PARISC_R5 = 5, "r5";
    PERF_REG_PARISC_R6 = 6, "r6";
    PERF_REG_PARISC_R7 = 7, "r7";
    PERF_REG_PARISC_R8 = 8, "r8";
    PERF_REG_PARISC_R9 = 9, "r9";
    PERF_REG_PARISC_R10 = 10, "r10";
    PERF_REG_PARISC_R11 = 11, "r11";
    PERF_REG_PARISC_R12 = 12, "r12";
    PERF_REG_PARISC_R13 = 13, "r13";
    PERF_REG_PARISC_R14 = 14, "r14";
    PERF_REG_PARISC_R15 = 15, "r15";
    PERF_REG_PARISC_R16 = 16, "r16";
    PERF_REG_PARISC_R17 = 17, "r17";
    PERF_REG_PARISC_R18 = 18, "r18";
    PERF_REG_PARISC_R19 = 19, "r19";
    PERF_REG_PARISC_R20 = 20, "r20";
    PERF_REG_PARISC_R21 = 21, "r21";
    PERF_REG_PARISC_R22 = 22, "r22";
    PERF_REG_PARISC_R23 = 23, "r23";
    PERF_REG_PARISC_R24 = 24, "r24";
    PERF_REG_PARISC_R25 = 25, "r25";
    PERF_REG_PARISC_R26 = 26, "r26";
    PERF_REG_PARISC_R27 = 27, "r27";
    PERF_REG_PARISC_R28 = 28, "r28";
    PERF_REG_PARISC_R29 = 29, "r29";
    PERF_REG_PARISC_R30 = 30, "r30";
    PERF_REG_PARISC_R31 = 31, "r31";
    PERF_REG_PARISC_SR0 = 32, "sr0";
    PERF_REG_PARISC_SR1 = 33, "sr1";
    PERF_REG_PARISC_SR2 = 34, "sr2";
    PERF_REG_PARISC_SR3 = 35, "sr3";
    PERF_REG_PARISC_SR4 = 36, "sr4";
    PERF_REG_PARISC_SR5 = 37, "sr5";
    PERF_REG_PARISC_SR6 = 38, "sr6";
    PERF_REG_PARISC_SR7 = 39, "sr7";
    PERF_REG_PARISC_IAOQ0 = 40, "iaoq0";
    PERF_REG_PARISC_IAOQ1 = 41, "iaoq1";
    PERF_REG_PARISC_IASQ0 = 42, "iasq0";
    PERF_REG_PARISC_IASQ1 = 43, "iasq1";
    PERF_REG_PARISC_SAR = 44, "sar";
    PERF_REG_PARISC_IIR = 45, "iir";
    PERF_REG_PARISC_ISR = 46, "isr";
    PERF_REG_PARISC_IOR = 47, "ior";
    PERF_REG_PARISC_IPSW = 48, "ipsw";
}

constants! {
    /// One past the last register.
    PERF_REG_PARISC_MAX: u32 = 49;
}
