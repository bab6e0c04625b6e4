/* A pipe whose end kills a process. Unlike a parent-death signal, it follows the whole process that holds the writing
 * end, and not the thread that happened to start the child. It needs no help from the child, which only has to keep the
 * reading end open. */
#pragma once

#include <sys/types.h>

/* Has `pid` killed when the pipe of `reader` loses its last writer. -1 with errno. */
int lifeline_attach(int reader, pid_t pid);
