/* A stage's own folder: its description, its locks and its stored lists. */
#pragma once

#include "base/buffer.h"
#include "workspace/stage/stage.h"

enum { STAGE_FORMAT_VERSION = 1, STAGE_PATIENCE_MS = 60 * 1000, COMMIT_PATIENCE_MS = 10 * 60 * 1000 };

#define STAGES "stages"
#define STAGE_PENDING "pending"
#define STAGE_UNFINISHED "unfinished"
#define STAGE_AWAY "away" /* in a stage's folder: a sandbox on another host is using it */

/* A path within the folder of all stages. */
struct stage_path {
    char text[64];
};
struct stage_path pending_path(const char *id, const char *suffix);
/* One within a stage's folder: `name` in a root's own. */
struct stage_path layer_path(size_t root, const char *name);

struct stage *stage_new(cordon_error *error);
void stage_free(struct stage *stage);

static inline void stage_release(struct stage **stage)
{
    stage_free(*stage);
}
#define AUTO_STAGE __attribute__((cleanup(stage_release))) struct stage

/* Every stored file starts with its kind and the format's version. */
void stored_begin(struct buffer *out, const char *kind);
int stored_check(struct cursor *bytes, const char *kind, cordon_error *error);
void time_put(struct buffer *out, struct timespec time);
struct timespec time_get(struct cursor *bytes);
int time_compare(struct timespec a, struct timespec b);

/* Makes the folder of a stage that has its id. Until it is established, a sweep removes it once its maker has gone. */
int stage_make_folder(struct stage *stage, cordon_error *error);
int stage_describe(struct stage *stage, cordon_error *error);
/* Opens a stage, and waits for any other diff, commit or discard of it. */
enum { OPEN_AT_ONCE = 1, OPEN_EVEN_DAMAGED = 2 };
struct stage *stage_open(const char *id, unsigned flags, cordon_error *error);
int stage_lock(const struct stage *stage, unsigned patience_ms, cordon_error *error);
void stage_unlock(const struct stage *stage);
/* One commit at a time, of any stage, from its first look at the host: two could otherwise both find a file unchanged,
 * or each take a read-only folder that the other has opened for a writable one. Take it after the stage's own lock. */
int stage_lock_commits(const struct stage *stage, unsigned patience_ms, cordon_error *error);
void stage_unlock_commits(const struct stage *stage);
bool stage_in_use(const struct stage *stage);
/* Gives a sandbox that is just ending a moment to do so. */
int stage_require_idle(const struct stage *stage, cordon_error *error);
/* Tells its record, with `event` unless that is NULL. */
int stage_remove(struct stage *stage, const char *event, cordon_error *error);
void stage_note(const char *id, bool staged, const char *event);
/* Removes a stage that was being made or removed, unless a process is still at it. */
void stage_reclaim(int stages, const char *id);

/* Opens a root, and notes which folder it is. */
int stage_add_root(struct stage *stage, const char *path, cordon_error *error);
/* Opens the roots again, and refuses any that is no longer the same folder. */
int stage_find_roots(struct stage *stage, cordon_error *error);
