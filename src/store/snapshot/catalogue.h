/* Finds, lists, opens and removes the snapshots that have been published. A `reference` is an id, a prefix of one id
 * alone, or the name of a snapshot that has no owner. */
#pragma once

#include "store/snapshot/snapshot.h"

enum { SNAPSHOT_FOLDER_NAME_SIZE = 128 };

void catalogue_folder_name(const struct snapshot *snapshot, char out[SNAPSHOT_FOLDER_NAME_SIZE]);
/* CORDON_ERROR_CONFLICT if the owner, who may be NULL, has a snapshot of that name. */
int catalogue_check_name_free(int store, const char *owner, const char *name, cordon_error *error);

/* Reads its description and policy. */
struct snapshot *catalogue_read(const char *reference, cordon_error *error);
/* The same, for a sandbox to start from: its layers stay for as long as it is open. It finds a passing one too, by its
 * whole id. */
struct snapshot *catalogue_open(const char *reference, cordon_error *error);

/* Each member may be NULL. */
struct snapshot_filter {
    const char *owner, *sandbox, *name;
};

/* Reports, oldest first. One that cannot be read has only its id, its name and an "error". */
json_t *catalogue_list(const struct snapshot_filter *filter, cordon_error *error);
/* Reads only that owner's descriptions. A layer counts once, however many of them share it. */
int catalogue_usage(const char *owner, uint64_t *count, uint64_t *bytes, cordon_error *error);

/* Takes it out of the catalogue, whatever state it is in. A sweep frees the space. */
int catalogue_remove(const char *reference, cordon_error *error);
