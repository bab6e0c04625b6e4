/* The state folder, which only its owner can enter:
 *
 *   cordon.db        records and events
 *   records/ID       a copy of a record, should the database be lost
 *   sandboxes/ID/    locked for as long as that sandbox's keeper lives, and holds its socket
 *   names/NAME       a link whose text is an id, so that a name is found without the database
 *   outputs/ID/      what the profile collects, for as long as there is a record
 *   stages/ID/       staged changes, which outlive the sandbox
 *
 * The kernel drops a lock however its holder ends, so a folder that is not locked is one to reclaim. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define SANDBOXES_FOLDER "sandboxes"
#define OUTPUTS_FOLDER "outputs"
#define STAGES_FOLDER "stages"

enum { SANDBOX_ID_SIZE = 12 + 1, SANDBOX_NAME_MAX = 63 };

/* Makes the folder if need be, closes it to others, and returns a descriptor for it. */
int state_open(cordon_error *error);
/* Like fail_errno, but says plainly when the cause is a full disk. */
int state_fail(cordon_error *error, const char *action);

int sandbox_id_make(char id[SANDBOX_ID_SIZE], cordon_error *error);
bool sandbox_id_valid(const char *text);
int sandbox_name_check(const char *name, cordon_error *error);

/* Makes the folder of a new sandbox, and returns the descriptor that holds its lock. An empty `id` is filled in. */
int folder_claim(int state, char id[SANDBOX_ID_SIZE], cordon_error *error);
/* Whether a keeper holds the folder. In doubt it does, so that nothing alive is reclaimed. */
bool folder_is_held(int state, const char *id);
/* Calls `found` for each folder that no keeper holds, and keeps its lock meanwhile, so that none can start to. */
void folders_visit_abandoned(int state, void (*found)(void *context, const char *id), void *context);
void folder_remove(int state, const char *id);
/* A keeper that cannot write its record leaves its folder with a few words instead. They are the text of a link, which
 * takes no block of a full disk. */
enum { LAST_WORDS_SIZE = 48 };
bool folder_leave_words(int folder, const char *words);
bool folder_read_words(int state, const char *id, char words[LAST_WORDS_SIZE]);
void outputs_remove(int state, const char *id);

/* Returns a listening socket that does not block. */
int folder_listen(int folder, cordon_error *error);
/* Returns a socket to the sandbox's keeper; CORDON_ERROR_GONE if none listens. `state_path` is place_state's. */
int folder_connect(const char *state_path, const char *id, cordon_error *error);

/* The links are only a short cut: the records decide who has a name. */
void name_link(int state, const char *name, const char *id);
void name_unlink(int state, const char *name, const char *id);
/* Finds a sandbox that has a folder, by its whole id or its name. */
bool folder_lookup(const char *state_path, const char *id_or_name, char id[SANDBOX_ID_SIZE]);
