/* All its time is in main > outer > middle > inlined > hot. With an argument it first waits for a line of input. */
KEEP static void hot(void) { SPIN(0.15); }
static inline __attribute__((always_inline)) void inlined(void) { hot(); NO_TAIL_CALL(); }
KEEP static void middle(void) { inlined(); }
KEEP void outer(void) { middle(); NO_TAIL_CALL(); }

int main(int argc, char **argv) {
    if (argc > 1 && argv[1]) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    outer();
    return 0;
}
