/* Computes under many KiB of recursion, then sleeps there. Usage: session KIB SECONDS SLEEP_MICROSECONDS */
static double seconds;
static int nap;

KEEP void work(void) { SPIN(seconds); }
KEEP void rest(void) { usleep(nap); NO_TAIL_CALL(); }

KEEP void sink(int depth) {
    char room[4096] = {0};
    if (depth) {
        sink(depth - 1);
    } else {
        puts("ready");
        fflush(stdout);
        work();
        rest();
    }
    __asm__ volatile("" ::"r"(room) : "memory");
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    seconds = atof(argv[2]);
    nap = atoi(argv[3]);
    sink(atoi(argv[1]) / 4);
    return 0;
}
