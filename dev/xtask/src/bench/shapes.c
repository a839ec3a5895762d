// shapes deep|wide|switches: two seconds of a program with one extreme.
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 1000, THREADS = 500, SECONDS = 2 };

static volatile long sink;
static int there[2];
static int back[2];

static void spin_until(double seconds) {
    while ((double)clock() < seconds * CLOCKS_PER_SEC) {
        for (int turn = 0; turn < 100000; turn++) {
            sink += turn;
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point.
__attribute__((noinline)) static void descend(int depth) {
    if (depth > 0) {
        descend(depth - 1);
    } else {
        spin_until(SECONDS);
    }
    sink += depth;
}

static void *spin(void *unused) {
    spin_until(SECONDS);
    return unused;
}

static void *echo(void *unused) {
    char byte = 0;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    return unused;
}

static int switch_often(void) {
    pthread_t other;
    char byte = 0;
    if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&other, NULL, echo, NULL) != 0) {
        return 1;
    }
    while (clock() < SECONDS * CLOCKS_PER_SEC) {
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) {
            return 1;
        }
    }
    return 0;
}

int main(int argc, char **argv) {
    const char *shape = argc == 2 ? argv[1] : "";
    if (strcmp(shape, "deep") == 0) {
        descend(DEPTH);
        return 0;
    }
    if (strcmp(shape, "wide") != 0) {
        return switch_often();
    }
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        if (pthread_create(&threads[index], NULL, spin, NULL) != 0) {
            return 1;
        }
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
    return 0;
}
