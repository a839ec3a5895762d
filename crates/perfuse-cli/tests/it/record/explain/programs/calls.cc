// Calls whose number and ends are known. The argument names the scene.
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <unistd.h>
#include <vector>

#define NAMED __attribute__((noinline, noipa))

static volatile int sink;
static std::jmp_buf escape;

NAMED void slow_query() { usleep(30000); sink = 0; }

NAMED void handle(bool is_slow) {
    if (is_slow)
        slow_query();
    sink = 1;
}

NAMED void usual_path() { handle(false); sink = 2; }
NAMED void rare_path() { handle(true); sink = 3; }

NAMED int descend(int depth) {
    if (depth > 1)
        sink = descend(depth - 1);
    return depth;
}

NAMED void may_throw(int turn) {
    if (turn % 2)
        throw std::runtime_error("odd");
}

NAMED void may_jump(int turn) {
    if (turn % 2)
        std::longjmp(escape, 1);
}

// It ends in a jump to the C library.
NAMED int passes_on(int microseconds) { return usleep(microseconds); }

static inline __attribute__((always_inline)) void vanishes() { sink = sink + 1; }

NAMED void leave_in_every_way() {
    int caught = 0;
    for (volatile int turn = 0; turn < 100; turn = turn + 1) {
        try {
            may_throw(turn);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    for (volatile int turn = 0; turn < 100; turn = turn + 1)
        if (!setjmp(escape))
            may_jump(turn);
    for (int turn = 0; turn < 10; turn++)
        sink = passes_on(2000);
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; thread++)
        threads.emplace_back([] { for (int turn = 0; turn < 5; turn++) descend(20); });
    for (auto &thread : threads)
        thread.join();
    std::printf("%d\n", caught);
}

int main(int count, char **words) {
    vanishes();
    const char *scene = count > 1 ? words[1] : "";
    if (!std::strcmp(scene, "ways")) {
        leave_in_every_way();
        return 0;
    }
    if (!std::strcmp(scene, "later"))
        std::getchar();
    int calls = std::strcmp(scene, "flood") ? 2000 : 200000;
    for (int call = 1; call <= calls; call++)
        call % (calls / 10) ? usual_path() : rare_path();
}
