/* Has the C library write and read numbers: in main, in a thread and in a signal handler. */
KEEP static void convert(void) {
    char text[64];
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
        for (int number = 0; number < 100; number++) {
            snprintf(text, sizeof text, "%f", number / 7.0);
            strtod(text, NULL);
        }
    }
}

KEEP void in_main(void) { convert(); NO_TAIL_CALL(); }
KEEP void in_handler(int number) { convert(); NO_TAIL_CALL(); }
KEEP void *in_thread(void *nothing) { convert(); return nothing; }

int main(void) {
    pthread_t thread;
    in_main();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
