// jit_map FUNCTIONS: lists that many functions in a perf map, and runs the last. x86-64 only.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FUNCTION_BYTES = 16 };

int main(int argc, char **argv) {
    // dec %rdi; jnz back; ret
    static const unsigned char COUNT_DOWN[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    const long functions = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
    const int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap(NULL, (size_t)functions * FUNCTION_BYTES, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = code == MAP_FAILED ? NULL : fopen(path, "w");
    if (map == NULL) {
        return 1;
    }
    for (long index = 0; index < functions; index++) {
        const void *start = code + (index * FUNCTION_BYTES);
        (void)fprintf(map, "%p 10 JS:*handler%ld /srv/app/node_modules/routes/index.js:%ld:9\n", start, index, index);
    }
    if (fclose(map) != 0) {
        return 1;
    }
    void *last = memcpy(code + ((functions - 1) * FUNCTION_BYTES), COUNT_DOWN, sizeof COUNT_DOWN);
    ((void (*)(long))last)(1000000000);
    return fprintf(stderr, "%s\n", path) < 0;
}
