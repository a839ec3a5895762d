/* Goes before each of the programs here. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define TURNS(count) for (volatile long turn = 0; turn < (count); turn++) {}
/* Computes in the caller's own frame for this much CPU time. */
#define SPIN(seconds) for (clock_t end = clock() + (seconds) * CLOCKS_PER_SEC; clock() < end;) TURNS(200000)
