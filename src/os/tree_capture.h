/* What it takes to copy a tree that belongs to a sandbox into an overlay's layer. These return -1 with errno set. */
#pragma once

#include <stdbool.h>

/* Gives a process that has one thread every right over the files of a user namespace's accounts, whatever their modes.
 * With -1 that is a new one, whose only account is the caller. */
int tree_capture_enter_namespace(int user_namespace);

/* Opens a file for reading. It follows no link in the last name, waits for nothing, and leaves the time of access alone
 * where it may. */
int tree_capture_open(int dir, const char *name);
/* Whether a process may have the file mapped for writing, and so could change it and leave its times as they are. */
bool tree_capture_may_have_writer(int fd);
/* Whether on this folder's file system a file can be mapped and written with none of its times changing. */
bool tree_capture_misses_mappings(int dir);
/* The start of the first data at or after `offset`, past any hole; ENXIO if there is none. */
long long tree_capture_next_data(int fd, long long offset);

/* Hides a name of the layers beneath. */
int tree_capture_make_whiteout(int dir, const char *name);
/* Hides all that the layers beneath have in this folder. */
int tree_capture_make_opaque(int dir);
bool tree_capture_is_opaque(int dir);
