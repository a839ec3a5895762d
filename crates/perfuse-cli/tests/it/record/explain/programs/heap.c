// Allocates known amounts. The argument says where: here, in threads, or in a child.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))
#define MB 1000000

static int parts = 1;
static void *volatile last_leaked;

static void *used(void *block) {
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

NAMED static void small_pieces(void) {
    for (int piece = 0; piece < 320 * MB / 32 / parts; piece++)
        free(used(malloc(32)));
}

NAMED static void large_pieces(void) {
    for (int piece = 0; piece < 240 / parts; piece++)
        free(used(malloc(4 * (size_t)MB)));
}

NAMED static void leak(void) {
    for (int piece = 0; piece < 200 * MB / 4000 / parts; piece++)
        last_leaked = malloc(4000);
}

NAMED static void spike(void) { free(used(malloc(300 * (size_t)MB))); }

// Each of six ways has 20 MB.
NAMED static void other_ways(void) {
    for (int piece = 0; piece < 20000; piece++) {
        void *block = NULL;
        free(used(calloc(10, 100)));
        free(used(aligned_alloc(8, 1000)));
        free(used(memalign(64, 1000)));
        if (posix_memalign(&block, 64, 1000) != 0)
            abort();
        block = used(realloc(used(block), 500));
        block = used(reallocarray(block, 3, 500));
        free(block);
    }
}

static void *work(void *unused) {
    small_pieces();
    large_pieces();
    leak();
    return unused;
}

int main(int count, char **words) {
    const char *place = count > 1 ? words[1] : "";
    if (strcmp(place, "threads") == 0) {
        pthread_t threads[4];
        parts = 4;
        for (int thread = 0; thread < 4; thread++)
            pthread_create(&threads[thread], NULL, work, NULL);
        for (int thread = 0; thread < 4; thread++)
            pthread_join(threads[thread], NULL);
    } else if (strcmp(place, "fork") == 0) {
        parts = 2;
        void *inherited = used(malloc(50 * (size_t)MB));
        pid_t child = fork();
        free(inherited);
        work(NULL);
        if (child != 0)
            waitpid(child, NULL, 0);
    } else {
        other_ways();
        work(NULL);
        spike();
    }
    return 0;
}
