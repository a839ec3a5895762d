/* Makes system calls that a stop would disturb, for SECONDS each, and fails at the first that is.
 * Usage: calls SECONDS NAME... */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : err(1, "line %d: %s", __LINE__, #holds))
#define SIZE (1 << 20)

static double deadline;
static unsigned pattern[SIZE / 4];
static char *const bytes = (char *)pattern;
static const struct timespec MOMENT = {0, 20000};

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int goes_on(void) { return now(CLOCK_MONOTONIC) < deadline; }

static void spin(double seconds) {
    for (double end = now(CLOCK_THREAD_CPUTIME_ID) + seconds; now(CLOCK_THREAD_CPUTIME_ID) < end;) {}
}

static void expect_status(pid_t child, int options, int expected) {
    int status;
    CHECK(waitpid(child, &status, options) == child && status == expected);
}

static void semaphores(void) {
    int set = semget(IPC_PRIVATE, 1, 0600), error = EAGAIN;
    struct sembuf take = {0, -1, 0};
    while (error == EAGAIN && goes_on()) {
        spin(20e-6);
        error = semtimedop(set, &take, 1, &MOMENT) ? errno : 0;
    }
    semctl(set, 0, IPC_RMID);
    CHECK(error == EAGAIN);
}

static void signal_waits(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    while (goes_on()) {
        spin(20e-6);
        CHECK(sigtimedwait(&set, NULL, &MOMENT) < 0 && errno == EAGAIN);
    }
}

/* One side waits in epoll, the other on a socket with a timeout. */
static void sockets(void) {
    int ends[2], poller = epoll_create1(0);
    char byte = 0;
    struct epoll_event event = {EPOLLIN, {0}};
    struct timeval patience = {60, 0};
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    pid_t child = fork();
    close(ends[!!child]);
    while (!child) {
        CHECK(read(ends[1], &byte, 1) == 1);
        if (byte)
            _exit(0);
        spin(20e-6);
        CHECK(write(ends[1], "", 1) == 1);
    }
    while (goes_on()) {
        CHECK(write(ends[0], "", 1) == 1 && epoll_wait(poller, &event, 1, -1) == 1 && read(ends[0], &byte, 1) == 1);
        spin(20e-6);
    }
    CHECK(write(ends[0], "x", 1) == 1);
    expect_status(child, 0, 0);
}

/* Where io_uring is switched off, there is nothing to disturb. */
static void rings(void) {
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0)
        return;
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    _Atomic unsigned *submitted = (void *)(queues + layout.sq_off.tail), *taken = (void *)(queues + layout.cq_off.head),
                     *completed = (void *)(queues + layout.cq_off.tail);
    struct timespec longer_than_a_stop = {0, 300000};
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (size_t)&longer_than_a_stop, .len = 1};
    for (; goes_on(); ++*taken) {
        spin(20e-6);
        ++*submitted;
        CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1 && *completed == *submitted);
    }
}

/* Starts a child that checks all that comes against the pattern. */
static pid_t receive(int ends[2], int is_socket) {
    static char got[SIZE];
    pid_t child = fork();
    close(ends[!child]);
    if (child)
        return child;
    for (ssize_t at = 0, length;; at = (at + length) % SIZE) {
        length = is_socket ? recv(ends[0], got, SIZE, MSG_WAITALL) : read(ends[0], got, SIZE - at);
        if (!length)
            _exit(at != 0);
        CHECK((is_socket ? length == SIZE : length > 0) && !memcmp(got, bytes + at, length));
    }
}

static void writes(void) {
    int ends[2];
    struct iovec parts[] = {{bytes, 70001}, {bytes + 70001, 0}, {bytes + 70001, SIZE - 70001}};
    CHECK(!pipe(ends));
    pid_t child = receive(ends, 0);
    while (goes_on())
        CHECK(write(ends[1], bytes, SIZE) == SIZE && writev(ends[1], parts, 3) == SIZE);
    close(ends[1]);
    expect_status(child, 0, 0);
}

static void sends(void) {
    int ends[2], file = memfd_create("pattern", 0);
    struct iovec parts[] = {{bytes, 300001}, {bytes + 300001, SIZE - 300001}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && write(file, bytes, SIZE) == SIZE);
    pid_t child = receive(ends, 1);
    while (goes_on()) {
        off_t offset = 0;
        CHECK(send(ends[1], bytes, SIZE, 0) == SIZE);
        CHECK(sendmsg(ends[1], &message, 0) == SIZE);
        CHECK(sendfile(ends[1], file, &offset, SIZE) == SIZE && offset == SIZE);
    }
    close(ends[1]);
    expect_status(child, 0, 0);
}

static void reads(void) {
    static char got[SIZE];
    int zeroes = open("/dev/zero", O_RDONLY);
    while (goes_on()) {
        CHECK(getrandom(got, SIZE, 0) == SIZE);
        CHECK(read(zeroes, got, SIZE) == SIZE && !got[0] && !memcmp(got, got + 1, SIZE - 1));
    }
}

/* Puts up with short writes, which a profiler that is killed can leave behind, but not with wrong counts. */
static void stream(void) {
    int ends[2];
    CHECK(!pipe(ends));
    pid_t child = receive(ends, 0);
    for (ssize_t at = 0, length; at || goes_on(); at = (at + length) % SIZE)
        CHECK((length = write(ends[1], bytes + at, SIZE - at)) > 0);
    close(ends[1]);
    expect_status(child, 0, 0);
}

static volatile sig_atomic_t handled;

static void handle(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == handled++);
}

static void signals(void) {
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};
    CHECK(!sigaction(SIGRTMIN, &action, NULL) && !sigaction(SIGTRAP, &action, NULL));
    for (int sent = handled; goes_on(); sent++)
        CHECK(!sigqueue(getpid(), sent % 2 ? SIGTRAP : SIGRTMIN, (union sigval){sent}) && handled == sent + 1);
}

static void nothing(int signal) { (void)signal; }

/* A real signal must still end a wait. */
static void alarms(void) {
    sigset_t blocked, none;
    struct epoll_event event;
    int poller = epoll_create1(0);
    sigemptyset(&none);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    CHECK(signal(SIGALRM, nothing) != SIG_ERR && !sigprocmask(SIG_BLOCK, &blocked, NULL));
    while (goes_on()) {
        ualarm(30, 0);
        spin(20e-6);
        CHECK(epoll_pwait(poller, &event, 1, 20000, &none) < 0 && errno == EINTR);
    }
}

static void jobs(void) {
    pid_t child = fork();
    if (!child)
        for (;;)
            spin(1);
    while (goes_on()) {
        usleep(500);
        kill(child, SIGSTOP);
        expect_status(child, WUNTRACED, W_STOPCODE(SIGSTOP));
        clockid_t clock;
        CHECK(!clock_getcpuclockid(child, &clock));
        double used = now(clock);
        usleep(2000);
        CHECK(now(clock) - used < 0.0015);
        kill(child, SIGCONT);
        expect_status(child, WCONTINUED, 0xffff);
    }
    kill(child, SIGKILL);
    expect_status(child, 0, SIGKILL);
}

static void *spin_for_ever(void *unused) {
    for (;;)
        spin(1);
    return unused;
}

static void *execute(void *unused) {
    spin(0.004);
    execlp("sh", "sh", "-c", "exit 7", NULL);
    return unused;
}

/* A thread other than the main one ends all the others by an exec. */
static void execs(void) {
    while (goes_on()) {
        pid_t child = fork();
        pthread_t thread;
        for (int index = 0; !child && index < 4; index++)
            pthread_create(&thread, NULL, index ? spin_for_ever : execute, NULL);
        if (!child)
            spin_for_ever(NULL);
        expect_status(child, 0, W_EXITCODE(7, 0));
    }
}

static void tracing(void) {
    while (goes_on()) {
        pid_t child = fork();
        if (!child) {
            spin(0.0005);
            CHECK(!ptrace(PTRACE_TRACEME, 0, 0, 0));
            spin(0.005);
            raise(SIGUSR1);
            _exit(0);
        }
        expect_status(child, 0, W_STOPCODE(SIGUSR1));
        CHECK(!ptrace(PTRACE_CONT, child, 0, 0));
        expect_status(child, 0, 0);
    }
}

/* Long arguments make for a long time between the start of an exec and its check for a tracer. */
static void privileges(void) {
    static char word[100000];
    memset(word, 'x', sizeof word - 1);
    while (goes_on()) {
        pid_t child = fork();
        if (!child) {
            spin(0.004);
            execl("./privileged", "privileged", word, word, word, word, word, word, word, word, "last", NULL);
            _exit(2);
        }
        expect_status(child, 0, 0);
    }
}

int main(int count, char **words) {
    if (!strcmp(words[0], "privileged")) {
        spin(0.003);
        return geteuid() == getuid() || count != 10 || strcmp(words[9], "last") != 0 || !getenv("PATH");
    }
#define NAMED(name) {#name, name}
    struct {
        const char *name;
        void (*run)(void);
    } all[] = {NAMED(semaphores), NAMED(signal_waits), NAMED(sockets), NAMED(rings), NAMED(writes), NAMED(sends),
               NAMED(reads), NAMED(stream), NAMED(signals), NAMED(alarms), NAMED(jobs), NAMED(execs), NAMED(tracing),
               NAMED(privileges)};
    for (unsigned index = 0; index < SIZE / 4; index++)
        pattern[index] = index;
    for (int word = 2; word < count; word++) {
        size_t index = 0;
        while (strcmp(all[index].name, words[word]) != 0)
            CHECK(++index < sizeof all / sizeof *all);
        printf("%s\n", words[word]);
        fflush(stdout);
        deadline = now(CLOCK_MONOTONIC) + atof(words[1]);
        all[index].run();
    }
    puts("done");
}
