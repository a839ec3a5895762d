/* For 32-bit x86, with no C library. It computes in _start > begin > outer > hot, and then asks the time for as long. */
#define OWN __attribute__((noipa, optimize("no-optimize-sibling-calls")))
enum { EXIT = 1, CLOCK_GETTIME = 265, PROCESS_TIME = 2, AT_SYSINFO = 32 };
static long enter_kernel;

__asm__(".text\n.globl _start\n.type _start, @function\n"
        "_start: push %esp\ncall begin\nhlt\n.size _start, . - _start");

OWN static long ask_the_time(void) {
    long time[2] = {0, 0}, call = CLOCK_GETTIME;
    __asm__ volatile("call *%1" : "+a"(call) : "m"(enter_kernel), "b"(PROCESS_TIME), "c"(time) : "memory");
    return time[0] * 1000 + time[1] / 1000000;
}

OWN static void hot(void) {
    for (volatile long turn = 0; turn < 200000; turn++) {}
}

OWN static void outer(void) {
    while (ask_the_time() < 100) hot();
    while (ask_the_time() < 500) {}
}

/* The auxiliary vector follows the arguments and the environment. */
OWN void begin(long *stack) {
    for (stack += stack[0] + 2; *stack++;) {}
    for (; stack[0] != AT_SYSINFO; stack += 2) {}
    enter_kernel = stack[1];
    outer();
    __asm__ volatile("int $0x80" : : "a"(EXIT), "b"(0));
}
