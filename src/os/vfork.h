/* Starts a child without copying this process's memory. */
#pragma once

#include <sys/types.h>

/* Runs `run` in a child that shares the caller's memory, and returns the child's pid once it has called exec or ended.
 * So `run` must not allocate, lock or use stdio. For a process with one thread. -1 with errno. */
pid_t vfork_run(int (*run)(void *argument), void *argument);
