// Spends 75 and 25 percent of its time on two lines, for as many milliseconds as its argument says.
#include <stdlib.h>
#include <time.h>

static inline unsigned long step(unsigned long x, unsigned long i) {
    return x * x + i;
}

__attribute__((noinline)) unsigned long loops(unsigned long x, unsigned long turns) {
    for (unsigned long i = 0; i < 3 * turns; i++) x = step(x, i); // three quarters
    // <b>Nothing</b> runs here.
    for (unsigned long i = 0; i < turns; i++) x = step(x, i); // one quarter
    return x;
}

int main(int count, char **words) {
    long end = count > 1 ? strtol(words[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;
    unsigned long x = (unsigned long)count;
    while (clock() < end) {
        x = loops(x, 1000000 + (unsigned long)count); // the call
    }
    return x == 42;
}
