/* Two roots go down through the same frames at the same addresses, left only ever to left_leaf and right to
 * right_leaf, so a wrong guess at the outer part of a stack shows as a crossed pair.
 * Usage: roots recursion|giant TURNS_PER_CALL SECONDS */
static long turns;
KEEP void left_leaf(void) { TURNS(2 * turns); }
KEEP void right_leaf(void) { TURNS(turns); }

KEEP void sink(int depth, void (*leaf)(void)) {
    char room[2000];
    memset(room, 0, sizeof room);
    if (depth) sink(depth - 1, leaf); else leaf();
    __asm__ volatile("" ::"r"(room) : "memory");
}

KEEP void giant(int depth, void (*leaf)(void)) {
    (void)depth;
    char room[100000];
    for (size_t at = 0; at < sizeof room; at += 1024) room[at] = 1;
    leaf();
    __asm__ volatile("" ::"r"(room) : "memory");
}

static int is_giant;
KEEP void left(int depth) { (is_giant ? giant : sink)(depth, left_leaf); NO_TAIL_CALL(); }
KEEP void right(int depth) { (is_giant ? giant : sink)(depth, right_leaf); NO_TAIL_CALL(); }

int main(int argc, char **argv) {
    static const int depths[] = {20, 45, 90, 3, 160};
    if (argc < 4) return 2;
    is_giant = !strcmp(argv[1], "giant");
    turns = atol(argv[2]);
    for (int round = 0; clock() < (clock_t)(atof(argv[3]) * CLOCKS_PER_SEC); round++) {
        left(depths[round % 5]);
        right(depths[round % 5]);
    }
    return 0;
}
