// Threads that wait for known things. The argument names the scene.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t held;

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    return thread;
}

NAMED static void *pool_worker(void *unused) {
    pthread_mutex_lock(&pool_mutex);
    for (;;)
        pthread_cond_wait(&work, &pool_mutex);
    return unused;
}

// Prints the nanoseconds for which it waited.
NAMED static void victim(void) {
    long began = now(CLOCK_MONOTONIC);
    pthread_mutex_lock(&mutex);
    printf("%ld\n", now(CLOCK_MONOTONIC) - began);
    pthread_mutex_unlock(&mutex);
}

NAMED static void *other(void *unused) {
    pthread_barrier_wait(&held);
    victim();
    return unused;
}

NAMED static void hoarder(void) {
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&held);
    for (int nap = 0; nap < 5; nap++)
        usleep(240000);
    pthread_mutex_unlock(&mutex);
}

static void contend(void) {
    for (int worker = 0; worker < 8; worker++)
        start(pool_worker, NULL);
    pthread_barrier_init(&held, NULL, 2);
    pthread_t thread = start(other, NULL);
    hoarder();
    pthread_join(thread, NULL);
}

NAMED static void *busy(void *unused) {
    while (now(CLOCK_THREAD_CPUTIME_ID) < 300000000)
        for (volatile int turn = 0; turn < 100000; turn++) {}
    return unused;
}

static void crowd(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t threads[3] = {start(busy, NULL), start(busy, NULL), start(busy, NULL)};
    busy(NULL);
    for (int thread = 0; thread < 3; thread++)
        pthread_join(threads[thread], NULL);
}

static void answer_later(int descriptor) {
    if (fork() == 0) {
        usleep(200000);
        _exit(write(descriptor, "!", 1) != 1);
    }
}

NAMED static int on_pipe(void) {
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        return 1;
    answer_later(ends[1]);
    return read(ends[0], &byte, 1) != 1;
}

NAMED static int on_network(void) {
    int ends[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    answer_later(ends[1]);
    return read(ends[0], &byte, 1) != 1;
}

NAMED static int on_poll(void) { return poll(NULL, 0, 200); }

NAMED static int on_sleep(void) { return usleep(200000); }

NAMED static int on_child(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(200000));
    return waitpid(child, NULL, 0) != child;
}

static int to_echo[2], from_echo[2];

NAMED static void *echo(void *unused) {
    char byte;
    while (read(to_echo[0], &byte, 1) == 1 && write(from_echo[1], &byte, 1) == 1) {}
    return unused;
}

// Switches as fast as it can, and prints the nanoseconds that it took.
NAMED static int ping(void) {
    if (pipe(to_echo) != 0 || pipe(from_echo) != 0)
        return 1;
    start(echo, NULL);
    long began = now(CLOCK_MONOTONIC);
    char byte = 0;
    for (int turn = 0; turn < 50000; turn++)
        if (write(to_echo[1], &byte, 1) != 1 || read(from_echo[0], &byte, 1) != 1)
            return 1;
    printf("%ld\n", now(CLOCK_MONOTONIC) - began);
    return 0;
}

int main(int count, char **words) {
    const char *scene = count > 1 ? words[1] : "";
    if (strcmp(scene, "kinds") == 0)
        return on_pipe() + on_network() + on_poll() + on_sleep() + on_child();
    if (strcmp(scene, "ping") == 0)
        return ping();
    if (strcmp(scene, "crowd") == 0)
        crowd();
    else
        contend();
    return 0;
}
