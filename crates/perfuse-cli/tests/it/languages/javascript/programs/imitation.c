/* Looks like V8 of version MAJOR.3, and interprets one sound function and several whose objects are damaged. */
#include <stdint.h>

#ifndef MAJOR
#define MAJOR 11
#endif

#define EXPORT(name, value) const int name = value
const int major_version __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
const int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 3;
EXPORT(v8dbg_TaggedSize, 8);
EXPORT(v8dbg_CodeKindBaseline, 11);
EXPORT(v8dbg_scopeinfo_idx_first_vars, 3);
EXPORT(v8dbg_class_JSFunction__shared__T, 24);
EXPORT(v8dbg_class_SharedFunctionInfo__name_or_scope_info__T, 16);
EXPORT(v8dbg_class_SharedFunctionInfo__script__T, 32);
EXPORT(v8dbg_class_BytecodeArray__data__T, 54);

enum { CONS = 41, STRING = 40, MAP = 200, SHARED, SCOPE, SCRIPT, BYTECODE, OTHER, TYPES };
EXPORT(v8dbg_type_Map__T, MAP);
EXPORT(v8dbg_type_SharedFunctionInfo__T, SHARED);
EXPORT(v8dbg_type_ScopeInfo__T, SCOPE);
EXPORT(v8dbg_type_Script__T, SCRIPT);
EXPORT(v8dbg_type_BytecodeArray__T, BYTECODE);
EXPORT(v8dbg_type_DebugInfo__T, 300);
EXPORT(v8dbg_type_InterpreterData__T, 301);
EXPORT(v8dbg_type_Code__T, 302);
EXPORT(v8dbg_type_JSProxy__T, 303);
EXPORT(v8dbg_type_JSFunction__T, 304);

/* The interpreter's entry, with no unwind table. If `is_cyclic`, its frame is its own caller while the handler runs. */
void interpret(uint64_t closure, uint64_t bytecode, void (**handler)(void), long is_cyclic);
__asm__(".text; interpret: push %rbp; mov %rsp, %rbp; push $1; push %rdi; push $0; push %rsi; push $0; push %r15;"
        "push (%rbp); push 8(%rbp); test %rcx, %rcx; jz 1f; mov %rbp, (%rbp); lea 2f(%rip), %rax; mov %rax, 8(%rbp);"
        "1: mov %rdx, %r15; xor %r10d, %r10d; mov (%r15,%r10,8), %rcx; call *%rcx;"
        "2: pop 8(%rbp); pop (%rbp); pop %r15; leave; ret; mov 8(%r13), %rcx; add $200, %rcx; .skip 65536");

typedef uint64_t Object[10];
static Object maps[TYPES], heap[100];
#define POINTER(object) ((uint64_t)(object) + 1)
#define INTEGER(value) ((uint64_t)(value) << 32)

static uint64_t *make(int type) {
    static int used;
    maps[type][0] = POINTER(maps[MAP]);
    maps[type][1] = INTEGER(type);
    heap[used][0] = POINTER(maps[type]);
    return heap[used++];
}

static void spin(void) {
    for (volatile int i = 0; i < 40000000; i++) {}
}

enum Damage { NONE, CYCLIC_FRAME, CYCLIC_NAME, HUGE_NAME, HUGE_BYTECODE, WILD_SCRIPT, OTHERS_BYTECODE };

__attribute__((noinline)) static void run(enum Damage damage) {
    uint64_t *name = make(damage == CYCLIC_NAME ? CONS : STRING), *scope = make(SCOPE), *script = make(SCRIPT);
    uint64_t *file = make(STRING), *shared = make(SHARED), *bytecode = make(BYTECODE), *closure = make(OTHER);
    name[1] = INTEGER(damage == HUGE_NAME ? 0x7fffffff : 5);
    __builtin_memcpy(name + 2, damage == NONE || damage == CYCLIC_FRAME ? "sound" : "wrong", 5);
    if (damage == CYCLIC_NAME) name[2] = name[3] = POINTER(name);
    file[1] = INTEGER(1);
    file[2] = 'f';
    script[2] = POINTER(file);
    scope[1] = INTEGER(1 << 14);
    scope[4] = POINTER(name);
    bytecode[1] = INTEGER(damage == HUGE_BYTECODE ? 0x7fffffff : 1);
    shared[1] = POINTER(damage == OTHERS_BYTECODE ? make(BYTECODE) : bytecode);
    shared[2] = POINTER(scope);
    shared[4] = damage == WILD_SCRIPT ? UINT64_MAX : POINTER(script);
    closure[3] = POINTER(shared);
    void (*handler)(void) = spin;
    interpret(POINTER(closure), POINTER(bytecode), &handler, damage == CYCLIC_FRAME);
}

int main(void) {
    make(MAP);
    for (enum Damage damage = NONE; damage <= OTHERS_BYTECODE; damage++) run(damage);
}
