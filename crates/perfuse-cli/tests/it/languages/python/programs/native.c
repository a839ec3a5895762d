// What the Python programs call.

#define SPIN(turns)                                                                                                    \
    for (volatile int turn = 0; turn < (turns); turn++) {                                                              \
    }

__attribute__((noipa)) void native_left(int turns) { SPIN(turns) }

__attribute__((noipa)) void native_right(int turns) { SPIN(turns) }

__attribute__((noipa)) int native_between(void (*callback)(void)) {
    callback();
    return 1;
}

// Its frame is larger than any copy of a stack.
__attribute__((noipa)) int native_deep(void (*callback)(void)) {
    volatile int results[1 << 19];
    results[0] = native_between(callback);
    return results[0];
}
