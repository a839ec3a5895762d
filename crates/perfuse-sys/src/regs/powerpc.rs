//! The registers of PowerPC.

registers! {
    PERF_REG_POWERPC_R0 = 0, "r0";
    PERF_REG_POWERPC_R1 = 1, "r1";
    PERF_REG_POWERPC_R2 = 2, "r2";
    PERF_REG_POWERPC_R3 = 3, "r3";
    PERF_REG_POWERPC_R4 = 4, "r4";
    PERF_REG_POWERPC_R5 = 5, "r5";
    PERF_REG_POWERPC_R6 = 6, "r6";
    PERF_REG_POWERPC_R7 = 7, "r7";
    PERF_REG_POWERPC_R8 = 8, "r8";
    PERF_REG_POWERPC_R9 = 9, "r9";
    PERF_REG_POWERPC_R10 = 10, "r10";
    PERF_REG_POWERPC_R11 = 11, "r11";
    PERF_REG_POWERPC_R12 = 12, "r12";
    PERF_REG_POWERPC_R13 = 13, "r13";
    PERF_REG_POWERPC_R14 = 14, "r14";
    PERF_REG_POWERPC_R15 = 15, "r15";
    PERF_REG_POWERPC_R16 = 16, "r16";
    PERF_REG_POWERPC_R17 = 17, "r17";
    PERF_REG_POWERPC_R18 = 18, "r18";
    PERF_REG_POWERPC_R19 = 19, "r19";
    PERF_REG_POWERPC_R20 = 20, "r20";
    PERF_REG_POWERPC_R21 = 21, "r21";
    PERF_REG_POWERPC_R22 = 22, "r22";
    PERF_REG_POWERPC_R23 = 23, "r23";
    PERF_REG_POWERPC_R24 = 24, "r24";
    PERF_REG_POWERPC_R25 = 25, "r25";
    PERF_REG_POWERPC_R26 = 26, "r26";
    PERF_REG_POWERPC_R27 = 27, "r27";
    PERF_REG_POWERPC_R28 = 28, "r28";
    PERF_REG_POWERPC_R29 = 29, "r29";
    PERF_REG_POWERPC_R30 = 30, "r30";
    PERF_REG_POWERPC_R31 = 31, "r31";
    PERF_REG_POWERPC_NIP = 32, "nip";
    PERF_REG_POWERPC_MSR = 33, "msr";
    PERF_REG_POWERPC_ORIG_R3 = 34, "orig_r3";
    PERF_REG_POWERPC_CTR = 35, "ctr";
    PERF_REG_POWERPC_LINK = 36, "link";
    PERF_REG_POWERPC_XER = 37, "xer";
    PERF_REG_POWERPC_CCR = 38, "ccr";
    PERF_REG_POWERPC_SOFTE = 39, "softe";
    PERF_REG_POWERPC_TRAP = 40, "trap";
    PERF_REG_POWERPC_DAR = 41, "dar";
    PERF_REG_POWERPC_DSISR = 42, "dsisr";
    PERF_REG_POWERPC_SIER = 43, "sier";
    PERF_REG_POWERPC_MMCRA = 44, "mmcra";
    PERF_REG_POWERPC_MMCR0 = 45, "mmcr0";
    PERF_REG_POWERPC_MMCR1 = 46, "mmcr1";
    PERF_REG_POWERPC_MMCR2 = 47, "mmcr2";
    PERF_REG_POWERPC_MMCR3 = 48, "mmcr3";
    PERF_REG_POWERPC_SIER2 = 49, "sier2";
    PERF_REG_POWERPC_SIER3 = 50, "sier3";
    PERF_REG_POWERPC_PMC1 = 51, "pmc1";
    PERF_REG_POWERPC_PMC2 = 52, "pmc2";
    PERF_REG_POWERPC_PMC3 = 53, "pmc3";
    PERF_REG_POWERPC_PMC4 = 54, "pmc4";
    PERF_REG_POWERPC_PMC5 = 55, "pmc5";
    PERF_REG_POWERPC_PMC6 = 56, "pmc6";
    PERF_REG_POWERPC_SDAR = 57, "sdar";
    PERF_REG_POWERPC_SIAR = 58, "siar";
}

constants! {
    /// One past the last register that every PMU can sample.
    PERF_REG_POWERPC_MAX: u32 = 45;
    /// One past the last register.
    PERF_REG_EXTENDED_MAX: u32 = 59;
    /// The registers that every PMU can sample.
    PERF_REG_PMU_MASK: u64 = (1 << 45) - 1;
    /// The further registers of POWER9.
    PERF_REG_PMU_MASK_300: u64 = 0b111 << 45 | 0xff << 51;
    /// The further registers of POWER10.
    PERF_REG_PMU_MASK_31: u64 = 0x3fff << 45;
    /// The bit of `config` that asks for an event-based branch, from `asm/perf_event.h`.
    PERF_EVENT_CONFIG_EBB_SHIFT: u32 = 63;
}
