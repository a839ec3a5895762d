/* Has the C library write and read numbers: in main, in a thread and in a signal handler. */

/* The kernel's copy of a stack ends at the first page that has never been used, and musl has large frames. */
KEEP static void use_the_stack(void) {
    volatile char pages[32 << 10];
    for (size_t at = 0; at < sizeof pages; at += 1024) pages[at] = 0;
}

KEEP static void convert(void) {
    char text[64];
    use_the_stack();
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
        for (int number = 0; number < 100; number++) {
            snprintf(text, sizeof text, "%f", number / 7.0);
            strtod(text, NULL);
        }
    }
}

KEEP void in_main(void) { convert(); NO_TAIL_CALL(); }
KEEP void in_handler(int number) { (void)number; convert(); NO_TAIL_CALL(); }
KEEP void *in_thread(void *nothing) { convert(); return nothing; }

int main(void) {
    pthread_t thread;
    in_main();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
