/* A runtime in miniature, for x86-64: generates `first`, runs it, generates `second` at the same address, runs that.
 * Each calls back into a function of its own. Usage: jit map|dump|broken|none
 * `broken` writes a map, and a jitdump that breaks off in the second function. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

KEEP void from_first(void) { SPIN(0.1); }
KEEP void from_second(void) { SPIN(0.1); }

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static FILE *map, *dump;

KEEP void run(void *place, const char *name, void (*callback)(void)) {
    static uint64_t index;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    memcpy(place, CODE, sizeof CODE);
    if (map) fprintf(map, "%lx %zx %s\n", (unsigned long)place, sizeof CODE, name);
    if (dump) {
        struct { uint32_t kind, size; uint64_t time; uint32_t pid, tid; uint64_t vma, address, length, index; } load = {
            0, sizeof load + strlen(name) + 1 + sizeof CODE, now.tv_sec * 1000000000ul + now.tv_nsec,
            getpid(), getpid(), (uint64_t)place, (uint64_t)place, sizeof CODE, ++index};
        fwrite(&load, sizeof load, 1, dump);
        fwrite(name, strlen(name) + 1, 1, dump);
        fwrite(CODE, sizeof CODE, 1, dump);
    }
    ((void (*)(void (*)(void)))place)(callback);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    char path[64];
    int is_broken = !strcmp(argv[1], "broken");
    if (is_broken || !strcmp(argv[1], "map")) {
        sprintf(path, "/tmp/perf-%d.map", getpid());
        map = fopen(path, "w");
    }
    if (is_broken || !strcmp(argv[1], "dump")) {
        uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
        sprintf(path, "jit-%d.dump", getpid());
        dump = fopen(path, "w+");
        if (!dump || !fwrite(header, sizeof header, 1, dump)) return 1;
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) return 1;
    }
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run(code, "first", from_first);
    run(map ? code + 64 : code, "second", from_second);
    fflush(NULL);
    if (is_broken && ftruncate(fileno(dump), ftell(dump) - 20)) return 1;
    /* With a second argument, it stays until its input ends. */
    if (argc > 2) {
        puts("done");
        fflush(stdout);
        getchar();
    }
    return 0;
}
