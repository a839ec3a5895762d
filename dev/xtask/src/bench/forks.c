// forks MAPPINGS CHILDREN: maps that many pieces of code, half from a file, and has all the children alive at once.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void map_code(int file) {
    const size_t page = (size_t)getpagesize();
    char *room = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int flags = MAP_PRIVATE | MAP_FIXED | (file < 0 ? MAP_ANONYMOUS : 0);
    if (room == MAP_FAILED || mmap(room, page, PROT_READ | PROT_EXEC, flags, file, 0) == MAP_FAILED) {
        exit(1);
    }
}

int main(int argc, char **argv) {
    const int file = open(argv[0], O_RDONLY);
    int gate[2];
    if (argc != 3 || file < 0 || pipe(gate) != 0) {
        return 1;
    }
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        map_code(left % 2 ? file : -1);
        // Mappings that come faster than the recorder reads them would be lost.
        if (left % 100 == 0) {
            usleep(2000);
        }
    }
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        if (fork() == 0) {
            char byte = 0;
            map_code(file);
            close(gate[1]);
            _exit((int)read(gate[0], &byte, 1));
        }
    }
    close(gate[1]);
    while (wait(NULL) > 0) {
    }
    return 0;
}
