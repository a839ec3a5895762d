//! The registers of RISC-V.

registers! {
    PERF_REG_RISCV_PC = 0, "pc";
    PERF_REG_RISCV_RA = 1, "ra";
    PERF_REG_RISCV_SP = 2, "sp";
    PERF_REG_RISCV_GP = 3, "gp";
    PERF_REG_RISCV_TP = 4, "tp";
    PERF_REG_RISCV_T0 = 5, "t0";
    PERF_REG_RISCV_T1 = 6, "t1";
    PERF_REG_RISCV_T2 = 7, "t2";
    PERF_REG_RISCV_S0 = 8, "s0";
    PERF_REG_RISCV_S1 = 9, "s1";
    PERF_REG_RISCV_A0 = 10, "a0";
    PERF_REG_RISCV_A1 = 11, "a1";
    PERF_REG_RISCV_A2 = 12, "a2";
    PERF_REG_RISCV_A3 = 13, "a3";
    PERF_REG_RISCV_A4 = 14, "a4";
    PERF_REG_RISCV_A5 = 15, "a5";
    PERF_REG_RISCV_A6 = 16, "a6";
    PERF_REG_RISCV_A7 = 17, "a7";
    PERF_REG_RISCV_S2 = 18, "s2";
    PERF_REG_RISCV_S3 = 19, "s3";
    PERF_REG_RISCV_S4 = 20, "s4";
    PERF_REG_RISCV_S5 = 21, "s5";
    PERF_REG_RISCV_S6 = 22, "s6";
    PERF_REG_RISCV_S7 = 23, "s7";
    PERF_REG_RISCV_S8 = 24, "s8";
    PERF_REG_RISCV_S9 = 25, "s9";
    PERF_REG_RISCV_S10 = 26, "s10";
    PERF_REG_RISCV_S11 = 27, "s11";
    PERF_REG_RISCV_T3 = 28, "t3";
    PERF_REG_RISCV_T4 = 29, "t4";
    PERF_REG_RISCV_T5 = 30, "t5";
    PERF_REG_RISCV_T6 = 31, "t6";
}

constants! {
    /// One past the last register.
    PERF_REG_RISCV_MAX: u32 = 32;
}
