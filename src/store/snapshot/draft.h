/* A snapshot that is being made. Until it is published its folder is pending, and freeing it leaves that to a sweep. */
#pragma once

#include "store/snapshot/snapshot.h"

/* Gives a new snapshot, which has its owner and name, an id and a folder. Refuses a name that is taken. */
int snapshot_draft_begin(int store, struct snapshot *snapshot, cordon_error *error);
/* Makes the folder for the provider's own files. */
int snapshot_draft_open_files(struct snapshot *snapshot, cordon_error *error);
/* Once its layers are on the disk. A passing one stays pending, and can be opened for as long as it is not freed. */
int snapshot_draft_publish(int store, struct snapshot *snapshot, cordon_error *error);
