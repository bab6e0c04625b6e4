/* Finds the names of the caller's variables in the files that the command reads. No system call shows which variables
 * a program uses, and a shell or an interpreter copies them all, so this is the best evidence that there is. */
#pragma once

#include "base/list.h"

/* Takes the list, which is sorted. */
void mentions_watch(struct strings *list);
void mentions_scan(const char *path);
