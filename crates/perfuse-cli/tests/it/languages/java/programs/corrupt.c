// Loads the real libjvm.so, starts no JVM, and runs code in a code cache that is full of nonsense.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { BLOCK = 1024, BLOCKS = 256, WORDS = BLOCK * BLOCKS / 8 };
static void *jvm;
static uint64_t *cache;

static uint64_t exported(const char *name) { return *(uint64_t *)dlsym(jvm, name); }

// The offset of a field, or the address of a static one.
static uint64_t field(const char *type, const char *name) {
    for (uint64_t entry = exported("gHotSpotVMStructs");; entry += exported("gHotSpotVMStructEntryArrayStride")) {
#define COLUMN(type, name) (*(type *)(entry + exported("gHotSpotVMStructEntry" name "Offset")))
        if (!strcmp(COLUMN(char *, "TypeName"), type) && !strcmp(COLUMN(char *, "FieldName"), name))
            return COLUMN(int, "IsStatic") ? COLUMN(uint64_t, "Address") : COLUMN(uint64_t, "Offset");
    }
}

#define SET(base, type, name, value) (*(__typeof__(value) *)((uint64_t)(base) + field(type, name)) = (value))

static uint64_t nonsense(void) {
    switch (rand() % 6) {
    case 0: return -1 - rand() % 8;
    case 1: return (uint64_t)rand() << 32 | rand();
    case 2: return (uint64_t)(rand() % 600) << 32 | rand() % 600;
    default: return (uint64_t)&cache[rand() % WORDS];
    }
}

int main(int argc, char **argv) {
    static char heap[1024], list[64], collected[1024], map[BLOCKS];
    static char *heaps[] = {heap};
    static const char *names[] = {"nmethod", "native nmethod", "Interpreter", "I2C/C2I adapters", "stub"};
    // push rbp; mov rbp, rdi; mov ecx, 1 << 22; again: dec ecx; jnz again; pop rbp; ret
    static const char code[] = "\x55\x48\x89\xfd\xb9\0\0\x40\0\xff\xc9\x75\xfc\x5d\xc3";
    if (argc < 2)
        return 2;
    jvm = dlopen(argv[1], RTLD_NOW);
    cache = mmap(0, sizeof *cache * WORDS, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < WORDS; i++)
        cache[i] = nonsense();
    for (int i = 0; i < BLOCKS; i++) {
        char *block = (char *)cache + (size_t)i * BLOCK, *blob = block + 16;
        map[i] = (char)(i % 8 ? 0 : rand());
        SET(block, "HeapBlock::Header", "_used", (char)1);
        SET(blob, "CodeBlob", "_name", names[i % 5]);
        SET(blob, "CodeBlob", "_size", i % 7 ? BLOCK - 16 : rand());
        if (i % 3) {
            SET(blob, "nmethod", "_scopes_pcs_offset", 400);
            SET(blob, "nmethod", "_dependencies_offset", 416);
        }
        memcpy(block + BLOCK - 64, code, sizeof code);
    }
    SET(heap + field("CodeHeap", "_memory"), "VirtualSpace", "_low_boundary", cache);
    SET(heap + field("CodeHeap", "_memory"), "VirtualSpace", "_high_boundary", cache + WORDS);
    SET(heap + field("CodeHeap", "_segmap"), "VirtualSpace", "_low_boundary", &map[0]);
    SET(heap, "CodeHeap", "_log2_segment_size", 10);
    SET(list, "GrowableArrayBase", "_len", 1);
    SET(list, "GrowableArray<int>", "_data", &heaps[0]);
    SET(0, "CodeCache", "_heaps", &list[0]);
    SET(0, "Threads", "_number_of_threads", 1);
    SET(0, "Universe", "_collectedHeap", &collected[0]);
    SET(0, "PerfMemory", "_prologue", cache);
    SET(0, "StubRoutines", "_call_stub_return_address", cache);

    for (int i = 0; clock() < CLOCKS_PER_SEC; i++) {
        // An interpreter's frame that is its own caller.
        char *function = (char *)cache + (size_t)i % BLOCKS * BLOCK + BLOCK - 64;
        uint64_t frame[12];
        for (int j = 0; j < 12; j++)
            frame[j] = nonsense();
        frame[9] = frame[10] = (uint64_t)&frame[10];
        frame[11] = (uint64_t)function + 9;
        ((void (*)(void *))function)(&frame[10]);
    }
}
