/* Computes in first_phase() until the file "later" appears, and then in second_phase(). The file "stop" ends it with
 * status 7. A second thread, whose name would retitle a terminal, calls the C library from compare_blocks(). */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char blocks[2][1 << 16];
static volatile int sink;

__attribute__((noinline, noipa)) void first_phase(void) {
    for (volatile int turn = 0; turn < 1000000; turn++) {}
}

__attribute__((noinline, noipa)) void second_phase(void) {
    for (volatile int turn = 0; turn < 1000001; turn++) {}
}

__attribute__((noinline, noipa)) void compare_blocks(void) {
    sink = memcmp(blocks[0], blocks[1], sizeof blocks[0] - sink);
}

static void *helper(void *unused) {
    pthread_setname_np(pthread_self(), "\033]2;evil\a");
    for (;;) {
        for (int round = 0; round < 100; round++)
            compare_blocks();
        usleep(1000);
    }
    return unused;
}

int main(int argc, char **argv) {
    (void)argv;
    alarm(180); /* A test that fails may leave it behind. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, helper, NULL))
        return 1;
    /* With an argument, it ends by itself. */
    for (int round = 0; access("stop", F_OK) != 0 && (argc == 1 || round < 200); round++) {
        if (access("later", F_OK) == 0)
            second_phase();
        else
            first_phase();
    }
    puts("phases is done");
    return 7;
}
