/* Spends a third of its CPU time in each of three ways, and then waits for half a second. */
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))

static char buffer[1 << 20];
static volatile long result;

static double used(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

APART void computes(double until) {
    while (used() < until)
        for (volatile int turn = 0; turn < 20000; turn++) {}
}

APART void calls_kernel(double until) {
    for (int zeroes = open("/dev/zero", O_RDONLY); used() < until;)
        result = read(zeroes, buffer, sizeof buffer);
}

APART void naps(int microseconds) { result = usleep(microseconds); }

APART void bursts(double until) {
    for (double start; (start = used()) < until; naps(1000))
        while (used() < start + 0.0005)
            for (volatile int turn = 0; turn < 20000; turn++) {}
}

APART void waits(void) { result = usleep(500000); }

int main(void) {
    for (int round = 0; round < 2; round++) {
        computes(used() + 0.15);
        calls_kernel(used() + 0.15);
        bursts(used() + 0.15);
    }
    waits();
    return 0;
}
