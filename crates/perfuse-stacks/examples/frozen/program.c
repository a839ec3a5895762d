/* An x86-64 program without a C library that freezes itself: it writes its registers and its stack to standard output,
 * and its mappings to standard error. The stack is _start > start > step > realigned > descend (three times) > step >
 * inlined > freeze. This file is compiled twice, so that there are two static functions called step. */
#define KEEP __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

void realigned(int size);
void through_second_step(void);
void freeze(void);

#ifdef SECOND
#line 1 "second.c"
static inline __attribute__((always_inline)) void inlined(void) { freeze(); NO_TAIL_CALL(); }
KEEP static void step(void) { inlined(); NO_TAIL_CALL(); }
void through_second_step(void) { step(); }
#else
enum { READ = 0, WRITE = 1, OPEN = 2, EXIT = 60 };
static const char *stack_top;
static char maps[4096];

static inline long call(long number, long first, long second, long third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

KEEP void freeze(void) {
    static const char *ip_sp_bp[3];
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
                     : "=r"(ip_sp_bp[0]), "=m"(ip_sp_bp[1]), "=m"(ip_sp_bp[2]));
    call(WRITE, 1, (long)ip_sp_bp, sizeof ip_sp_bp);
    call(WRITE, 1, (long)ip_sp_bp[1], stack_top - ip_sp_bp[1]);
    long file = call(OPEN, (long)"/proc/self/maps", 0, 0);
    call(WRITE, 2, (long)maps, call(READ, file, (long)maps, sizeof maps));
}

KEEP static void descend(int depth) {
    if (depth > 1) descend(depth - 1); else through_second_step();
    NO_TAIL_CALL();
}

/* Its table goes by the frame pointer, where the others' go by the stack pointer. */
KEEP void realigned(int size) {
    _Alignas(64) char aligned[64];
    __asm__ volatile("" ::"r"(aligned), "r"(__builtin_alloca(size)) : "memory");
    descend(3);
    NO_TAIL_CALL();
}

KEEP static void step(void) { realigned(40); NO_TAIL_CALL(); }

KEEP void start(const char *top) {
    stack_top = top;
    step();
    call(EXIT, 0, 0, 0);
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined rip\n"
        "mov %rsp, %rdi\ncall start\nhlt\n.cfi_endproc\n.size _start, . - _start");
#endif
