/* Takes known numbers of page faults, which the mock PMU counts as cycles and as every other hardware event.
 *   faults pages N   N of them
 *   faults threads   160,000 in `brief`, spread over 80 threads, and as many in `steady`, on one thread
 *   faults cores     95,000 in `on_big_core`, on CPU 0, and 5,000 in `on_small_core`, on CPU 1
 *   faults naps      short runs between short sleeps; prints the microseconds that it all took */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa))

enum { BATCH = 50, BRIEF_THREADS = 80, BRIEF_FAULTS = 2000, NAPS = 400 };

static volatile char *pages;
static size_t page_size;

/* Inlined, so that the faults are the caller's own. */
static inline __attribute__((always_inline)) void fault(long count) {
    for (long done = 0; done < count; done += BATCH) {
        for (size_t page = 0; page < BATCH; page++) pages[page * page_size] = 1;
        madvise((void *)pages, BATCH * page_size, MADV_DONTNEED);
    }
}

static void pin(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) abort();
}

static void on_new_thread(void *(*work)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_join(thread, NULL) != 0) abort();
}

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

OWN_FRAME void *brief(void *unused) { fault(BRIEF_FAULTS); return unused; }
OWN_FRAME void *steady(void *unused) { fault((long)BRIEF_THREADS * BRIEF_FAULTS); return unused; }
OWN_FRAME void on_big_core(void) { pin(0); fault(95000); }
OWN_FRAME void on_small_core(void) { pin(1); fault(5000); }
OWN_FRAME void between_naps(void) { fault(BATCH); }

int main(int argc, char **argv) {
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    pages = mmap(NULL, BATCH * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc < 2 || pages == MAP_FAILED) return 2;
    if (strcmp(argv[1], "pages") == 0 && argc > 2) {
        fault(strtol(argv[2], NULL, 10));
    } else if (strcmp(argv[1], "threads") == 0) {
        for (int thread = 0; thread < BRIEF_THREADS; thread++) on_new_thread(brief);
        on_new_thread(steady);
    } else if (strcmp(argv[1], "cores") == 0) {
        on_small_core();
        on_big_core();
    } else if (strcmp(argv[1], "naps") == 0) {
        long start = microseconds();
        for (int nap = 0; nap < NAPS; nap++) {
            between_naps();
            usleep(750);
        }
        printf("%ld\n", microseconds() - start);
    } else {
        return 2;
    }
    return 0;
}
