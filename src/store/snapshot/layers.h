/* The folders of layers, and of pending snapshots: each is kept by a shared lock. `parent` is the folder that holds
 * them. These return -1 with errno set. */
#pragma once

#include "store/snapshot/snapshot.h"

/* Makes a folder with a new id, and returns it locked. */
int layers_make_held(int parent, mode_t mode, char id[SANDBOX_ID_SIZE]);
/* Returns the folder, locked. ENOENT if it has gone, or is about to. */
int layers_hold(int parent, const char *id);
/* `folder` is the layer's, under an exclusive lock. */
int layers_remove(int parent, const char *id, int folder);
/* Notes what a comparison with its checksum has found, so that nothing more is built on a damaged layer. */
void layers_note_damage(int parent, const char *id, bool is_damaged);
/* Whether the layer has its tree, and no such note. */
bool layers_is_sound(int parent, const char *id);
/* Opens a layer's tree. */
int layers_open_tree(int parent, const char *id);

/* Names the part's layers, which must be held, in the `uses` folder of a snapshot or stage. */
int layers_note_use(int folder, const struct snapshot_part *part);
/* Waits until the disk has those names. */
int layers_flush_uses(int folder);
