/* Like a compiler, does all its work under one frame that is larger than any dump and holds pointers to its state.
 * It then waits, with that frame in place, until its input ends. */
KEEP void work(void) { SPIN(0.3); }

KEEP void session(void) {
    void *state[40000] = {0};
    for (int i = 0; i < 40000; i += 16) state[i] = malloc(16);
    work();
    puts("done");
    fflush(stdout);
    getchar();
    __asm__ volatile("" ::"r"(state) : "memory");
}

KEEP void start_session(void) { session(); NO_TAIL_CALL(); }

int main(void) {
    start_session();
    return 0;
}
