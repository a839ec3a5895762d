/* Does all its work under more stack than any dump holds, then waits there until its input ends. Like a compiler it has
 * one large frame with pointers to its state; or, given an argument, a recursion with nothing to tell its frames apart. */
KEEP void work(double seconds) {
    SPIN(seconds);
    puts("done");
    fflush(stdout);
    getchar();
    NO_TAIL_CALL();
}

KEEP void session(void) {
    void *state[40000] = {0};
    for (int i = 0; i < 40000; i += 16) state[i] = malloc(16);
    work(0.3);
    __asm__ volatile("" ::"r"(state) : "memory");
}

KEEP void sink(int depth) {
    char room[1000] = {0};
    if (depth) sink(depth - 1); else work(1);
    __asm__ volatile("" ::"r"(room) : "memory");
}

KEEP void start_session(int is_recursive) {
    if (is_recursive) sink(200); else session();
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    start_session(argc > 1 && argv[1]);
    return 0;
}
