/* Spends 60, 30 and 10% of its CPU time in sixty(), thirty() and ten(), on each of THREADS threads.
 * Usage: split [SECONDS per thread = 1] [THREADS = 1]. Further threads are called worker-1, worker-2, ... */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds = 1;

static double used(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Goes by the clock, so that a busy neighbour cannot shift the shares. */
#define BURNER(name) \
    __attribute__((noinline, noipa)) void name(double until) { \
        while (used() < until) \
            for (volatile int turn = 0; turn < 100000; turn++) {} \
    }
BURNER(sixty)
BURNER(thirty)
BURNER(ten)

__attribute__((noinline, noipa)) void *rounds(void *number) {
    if (number) {
        char name[32];
        snprintf(name, sizeof name, "worker-%u", (unsigned)(size_t)number);
        pthread_setname_np(pthread_self(), name);
    }
    double start = used(), step = seconds / 3;
    for (int round = 0; round < 3; round++) {
        sixty(start + step * (round + 0.6));
        thirty(start + step * (round + 0.9));
        ten(start + step * (round + 1));
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1)
        seconds = atof(argv[1]);
    size_t count = argc > 2 ? atoi(argv[2]) : 1;
    pthread_t threads[count];
    for (size_t i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, rounds, (void *)i))
            return 1;
    rounds(NULL);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
