//! The registers of x86, x86-64 and x32. An `xmm` register takes two bits of a mask.

registers! {
    PERF_REG_X86_AX = 0, "ax";
    PERF_REG_X86_BX = 1, "bx";
    PERF_REG_X86_CX = 2, "cx";
    PERF_REG_X86_DX = 3, "dx";
    PERF_REG_X86_SI = 4, "si";
    PERF_REG_X86_DI = 5, "di";
    PERF_REG_X86_BP = 6, "bp";
    PERF_REG_X86_SP = 7, "sp";
    PERF_REG_X86_IP = 8, "ip";
    PERF_REG_X86_FLAGS = 9, "flags";
    PERF_REG_X86_CS = 10, "cs";
    PERF_REG_X86_SS = 11, "ss";
    PERF_REG_X86_DS = 12, "ds";
    PERF_REG_X86_ES = 13, "es";
    PERF_REG_X86_FS = 14, "fs";
    PERF_REG_X86_GS = 15, "gs";
    PERF_REG_X86_R8 = 16, "r8";
    PERF_REG_X86_R9 = 17, "r9";
    PERF_REG_X86_R10 = 18, "r10";
    PERF_REG_X86_R11 = 19, "r11";
    PERF_REG_X86_R12 = 20, "r12";
    PERF_REG_X86_R13 = 21, "r13";
    PERF_REG_X86_R14 = 22, "r14";
    PERF_REG_X86_R15 = 23, "r15";
    PERF_REG_X86_XMM0 = 32, "xmm0";
    PERF_REG_X86_XMM1 = 34, "xmm1";
    PERF_REG_X86_XMM2 = 36, "xmm2";
    PERF_REG_X86_XMM3 = 38, "xmm3";
    PERF_REG_X86_XMM4 = 40, "xmm4";
    PERF_REG_X86_XMM5 = 42, "xmm5";
    PERF_REG_X86_XMM6 = 44, "xmm6";
    PERF_REG_X86_XMM7 = 46, "xmm7";
    PERF_REG_X86_XMM8 = 48, "xmm8";
    PERF_REG_X86_XMM9 = 50, "xmm9";
    PERF_REG_X86_XMM10 = 52, "xmm10";
    PERF_REG_X86_XMM11 = 54, "xmm11";
    PERF_REG_X86_XMM12 = 56, "xmm12";
    PERF_REG_X86_XMM13 = 58, "xmm13";
    PERF_REG_X86_XMM14 = 60, "xmm14";
    PERF_REG_X86_XMM15 = 62, "xmm15";
}

constants! {
    /// One past the last general register of 32-bit code.
    PERF_REG_X86_32_MAX: u32 = 16;
    /// One past the last general register of 64-bit code.
    PERF_REG_X86_64_MAX: u32 = 24;
    /// One past the last bit of the vector registers.
    PERF_REG_X86_XMM_MAX: u32 = 64;
    /// The registers that only some PMUs can sample.
    PERF_REG_EXTENDED_MASK: u64 = 0xffff_ffff << 32;
}
