/* Spends its time in the corner that its argument names. */
#include <alloca.h>

static volatile sig_atomic_t handled;
/* NOLINTNEXTLINE(bugprone-signal-handler): the signal interrupts only an empty loop. */
KEEP void in_handler(void) { SPIN(0.15); }
KEEP void handler(int signal) { in_handler(); handled = signal; }
KEEP void interrupted(void) { while (!handled) {} }

KEEP void ask_the_time(void) {
    struct timespec now;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 20000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

/* The callee does next to nothing, so a good part of the time is the stub's. */
KEEP void call_the_library(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
        for (int i = 0; i < 200000; i++) __asm__ volatile("" ::"r"(labs(i)));
}

static void *nothing(void *argument) { return argument; }
KEEP void make_threads(void) {
    for (pthread_t thread; clock() < CLOCKS_PER_SEC / 3; pthread_join(thread, NULL)) pthread_create(&thread, NULL, nothing, NULL);
}

KEEP void under_realigned(void) { SPIN(0.15); }
KEEP void realigned(int size) {
    _Alignas(256) char aligned[256];
    __asm__ volatile("" ::"r"(aligned), "r"(alloca(size)) : "memory");
    under_realigned();
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "signal")) {
        signal(SIGALRM, handler);
        ualarm(20000, 0);
        interrupted();
    }
    if (!strcmp(argv[1], "threads")) make_threads();
    if (!strcmp(argv[1], "vdso")) ask_the_time();
    if (!strcmp(argv[1], "plt")) call_the_library();
    if (!strcmp(argv[1], "realigned")) realigned(argc * 64);
    return 0;
}
