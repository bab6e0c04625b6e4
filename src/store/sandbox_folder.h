/* What the state folder holds for one sandbox: its locked folder, its socket, the link for its name and its outputs.
 * The kernel drops a lock however its holder ends, so a folder that is not locked is one to reclaim. */
#pragma once

#include "store/sandbox_id.h"
#include "store/state_folder.h"

#include <limits.h>

/* Makes the folder of a new sandbox, and returns the descriptor that holds its lock. An empty `id` is filled in. */
int sandbox_folder_claim(int state, char id[SANDBOX_ID_SIZE], cordon_error *error);
/* Whether a keeper holds the folder. In doubt it does, so that nothing alive is reclaimed. */
bool sandbox_folder_is_held(int state, const char *id);
/* Calls `found` for each folder that no keeper holds, and keeps its lock meanwhile, so that none can start to. */
typedef void sandbox_folder_found(void *context, int parent, const char *id, int folder);
void sandbox_folder_visit_abandoned(int state, sandbox_folder_found *found, void *context);
void sandbox_folder_remove(int state, const char *id);
void sandbox_folder_remove_outputs(int state, const char *id);
/* `parent` is SANDBOXES_FOLDER, STAGES_FOLDER or OUTPUTS_FOLDER. */
bool sandbox_folder_exists(int state, const char *parent, const char *id);

/* A keeper that cannot write its record leaves a short note in its folder instead. The note is the text of a link,
 * which takes no block of a full disk. */
enum { SANDBOX_NOTE_SIZE = 48 };
bool sandbox_folder_write_note(int folder, const char *note);
bool sandbox_folder_read_note(int state, const char *id, char note[SANDBOX_NOTE_SIZE]);

/* The workspace of a sandbox whose execs start in their caller's part of it. A link spares each of them the database.
 */
int sandbox_folder_write_workspace(int folder, const char *workspace, cordon_error *error);
bool sandbox_folder_read_workspace(const char *state_path, const char *id, char workspace[PATH_MAX]);

/* Returns a listening socket that does not block. */
int sandbox_folder_listen(int folder, cordon_error *error);
/* Returns a socket to the sandbox's keeper; CORDON_ERROR_GONE if none listens. `state_path` is place_state's. */
int sandbox_folder_connect(const char *state_path, const char *id, cordon_error *error);

/* The links are only a short cut: the records decide who has a name. */
void sandbox_folder_link_name(int state, const char *name, const char *id);
void sandbox_folder_unlink_name(int state, const char *name, const char *id);
/* Finds a sandbox that has a folder, by its whole id or its name. */
bool sandbox_folder_lookup(const char *state_path, const char *id_or_name, char id[SANDBOX_ID_SIZE]);
