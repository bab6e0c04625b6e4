/* The private folder of a sandbox without namespaces. It lies in a place that all users share, so its name says whose
 * state folder it belongs to, and its keeper holds a lock on it. The cleaner removes it; these find what is left when
 * that was killed too. */
#pragma once

#include "base/error.h"

enum { SCRATCH_PATH_SIZE = 128 };

/* Chooses a new path, and makes nothing. */
int scratch_folder_name(char out[SCRATCH_PATH_SIZE], cordon_error *error);
/* Returns the lock, which the caller closes only after removing the folder. */
int scratch_folder_make(const char *path, cordon_error *error);

/* Those of this user and state folder that have no keeper. `parent` is the descriptor of the folder `place`. With
 * a NULL `found` they are removed. */
typedef void scratch_folder_found(void *context, int parent, const char *place, const char *name);
void scratch_folder_visit_abandoned(scratch_folder_found *found, void *context);
