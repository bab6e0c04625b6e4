/* A stage's own folder in the state folder: making, opening and removing it, and the lists that it stores. */
#pragma once

#include "workspace/stage/lock.h"

#define STAGE_PENDING "pending"
#define STAGE_UNFINISHED "unfinished"
#define STAGE_REMOTE_MARKER "away" /* in a stage's folder: a sandbox on another host is using it */
#define STAGE_CHANGES "changes"

/* From the folder of all stages. */
struct stage_path stage_pending_path(const char *id, const char *suffix);

/* Makes the folder of a stage that has its id and roots. Until the stage is established, a sweep removes the folder
 * once its maker has gone. */
int stage_make_folder(struct stage *stage, cordon_error *error);
/* Stores what the stage covers, which establishes it. */
int stage_write_description(struct stage *stage, cordon_error *error);

enum { OPEN_AT_ONCE = 1, OPEN_EVEN_DAMAGED = 2 };
/* Opens and locks a stage, and waits for any other diff, commit or discard of it. */
struct stage *stage_open(const char *id, unsigned flags, cordon_error *error);
/* Whether a sandbox still writes to it. */
bool stage_in_use(const struct stage *stage);
/* Gives a sandbox that is just ending a moment to do so. */
int stage_require_idle(const struct stage *stage, cordon_error *error);

/* Also updates its record, with `event` unless that is NULL. */
int stage_remove(struct stage *stage, const char *event, cordon_error *error);
/* Sets whether the record has staged changes. A failure is ignored. */
void stage_update_record(const char *id, bool staged, const char *event);
/* Removes a stage that was being made or removed, unless a process is still at it. */
void stage_reclaim(int stages, const char *id);

/* A file in the stage's folder. Only a `durable` one waits for the disk. A missing one is CORDON_ERROR_NOT_FOUND. */
int stage_save_list(const struct stage *stage, const char *name, const struct changes *changes, bool durable,
                    cordon_error *error);
int stage_load_list(const struct stage *stage, const char *name, struct changes *changes, cordon_error *error);
