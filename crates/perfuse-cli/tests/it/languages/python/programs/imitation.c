// Looks like a CPython 3.12 that is running the function `imitated`, and has the fault that its argument names.

#include <pthread.h>
#include <string.h>
#include <time.h>

#ifndef VERSION
#define VERSION 0x030c00f0
#endif

typedef unsigned long word;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are CPython's.
const word Py_Version = VERSION;
word _PyRuntime[128];
void PyEval_EvalFrameEx(void) {}

// A runtime has pages of code.
__asm__(".pushsection .text; .zero 16384; .popsection");

static word interpreter[16], thread[32], root[2], frame[16], code[32], class[8], name[8], table[8];

// In the tail-calling interpreter the loop only calls the first of the functions that do the work.
__attribute__((noipa)) static void handler(void) {
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (volatile int turn = 0; turn < 100000; turn++) {
        }
    }
}

__attribute__((noipa)) void _PyEval_EvalFrameDefault(const char *fault) {
    volatile word shim[9] = {[8] = 3UL << 48};
    volatile word activation[2] = {(word)frame, (word)root};
    frame[1] = strcmp(fault, "cycle") ? (word)shim : (word)frame;
    frame[0] = strcmp(fault, "wild") ? (word)code : ~0UL;
    name[2] = strcmp(fault, "huge") ? strlen("imitated") : 1UL << 40;
    thread[1] = strcmp(fault, "endless-threads") ? 0 : (word)thread;
    thread[7] = (word)activation;
    handler();
    thread[7] = (word)root;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int main(int count, char **arguments) {
    class[3] = (word) "code";
    name[4] = 1 << 2 | 1 << 5 | 1 << 6;
    name[5] = *(const word *)"imitated";
    code[1] = (word) class;
    code[8] = 1UL << 32;
    code[14] = code[16] = (word)name;
    code[17] = (word)table;
    thread[17] = (word)pthread_self();
    interpreter[9] = (word)thread;
    _PyRuntime[5] = (word)interpreter;
    _PyEval_EvalFrameDefault(arguments[count - 1]);
    return 0;
}
