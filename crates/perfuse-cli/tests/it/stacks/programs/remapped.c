/* Goes before chain.c, and moves the program's code to anonymous memory before main runs. */
#include <sys/mman.h>

extern char _init[], etext[];

__attribute__((constructor)) static void move_the_code(void) {
    char *code = _init - (unsigned long)_init % getpagesize();
    size_t length = etext - code;
    void *copy = mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mremap(memcpy(copy, code, length), length, length, MREMAP_MAYMOVE | MREMAP_FIXED, code) != code) abort();
    if (mprotect(code, length, PROT_READ | PROT_EXEC)) abort();
}
