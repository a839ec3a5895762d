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

// NOLINTNEXTLINE(misc-no-recursion): the stack is to be too deep to unwind.
__attribute__((noipa)) int native_deep(int depth, void (*callback)(void)) {
    volatile int result = depth ? native_deep(depth - 1, callback) : native_between(callback);
    return result;
}
