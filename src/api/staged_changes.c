/* Reviewing, committing and discarding a sandbox's staged changes. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/remote/remote.h"
#include "store/store.h"
#include "workspace/stage/review.h"

#include <string.h>

/* Beside stage_open's flags. */
enum {
    FETCH_CHANGES = 1 << 8, /* of a sandbox that is alive on another host */
    IRREVERSIBLE = 1 << 9, /* what follows cannot be undone, so a short prefix typed by mistake must not name a stage */
};

static int find_id(const char *id_or_name, unsigned flags, char id[SANDBOX_ID_SIZE], bool *staged, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? store_find(store, id_or_name, &record, error) : -error->code;
    if (status == 0 && (flags & IRREVERSIBLE))
        status = record_check_handle(&record, id_or_name, error);
    *staged = record.staged && record.ended_at_ms; /* a live sandbox may not have made its stage yet */
    /* A whole id needs no record, so that a full disk or a lost database does not lock the changes away. */
    if (status < 0 && !sandbox_id_valid(id_or_name))
        return status;
    text_print(id, SANDBOX_ID_SIZE, "%s", status < 0 ? id_or_name : record.id);
    return status < 0 ? 1 : 0;
}

static struct stage *find_stage(const char *id_or_name, unsigned flags, cordon_error *error)
{
    char id[SANDBOX_ID_SIZE];
    bool staged = false;
    cordon_error unrecorded;
    stage_sweep();
    if (id_or_name && (flags & FETCH_CHANGES ? remote_refresh_stage : remote_refresh)(id_or_name, error) < 0)
        return NULL;
    int found = find_id(id_or_name ? id_or_name : "", flags, id, &staged, &unrecorded);
    struct stage *stage = found < 0 ? NULL : stage_open(id, flags & ~(FETCH_CHANGES | IRREVERSIBLE), error);
    if (!stage && (found < 0 || (found > 0 && error->code == CORDON_ERROR_NOT_FOUND)))
        *error = unrecorded;
    else if (!stage && staged && error->code == CORDON_ERROR_NOT_FOUND)
        stage_update_record(id, false, NULL);
    return stage;
}

/* Returns whether the stage is idle. */
static int make_ready(struct stage *stage, bool needs_idle, cordon_error *error)
{
    int status = needs_idle ? stage_require_idle(stage, error) : 0;
    if (status < 0 || (status = stage_find_roots(stage, error)) < 0 || (status = stage_recover(stage, error)) < 0)
        return status;
    if (status > 0)
        return fail(error, CORDON_ERROR_NOT_FOUND, "stage %s has been committed", stage->id);
    return needs_idle || !stage_in_use(stage);
}

/* Takes `report`. */
static char *finish(json_t *report, int status, const cordon_error *cause, cordon_error *error)
{
    if (status >= 0)
        return json_finish(report, error);
    json_decref(report);
    if (error)
        *error = *cause;
    return NULL;
}

static int load_changes(struct stage *stage, bool needs_idle, struct changes *changes, cordon_error *error)
{
    int idle = stage ? make_ready(stage, needs_idle, error) : -1;
    return idle < 0 ? idle : stage_changes(stage, idle, changes, error);
}

char *cordon_stage_changes(const char *id_or_name, cordon_error *error)
{
    cordon_error cause;
    AUTO_CHANGES changes = { 0 };
    AUTO_STAGE *stage = find_stage(id_or_name, FETCH_CHANGES, &cause);
    int status = load_changes(stage, false, &changes, &cause);
    if (status < 0)
        return finish(NULL, status, &cause, error);
    char digest[STAGE_DIGEST_SIZE];
    bool hashed = changes_digest(stage, &changes, digest, NULL) == 0;
    status = changes_review(stage, &changes, &cause);
    json_t *report = status < 0 ? NULL : stage_report(stage, &changes, false);
    json_object_set_new(report, "sha256", json_text(hashed ? digest : NULL));
    return finish(report, status, &cause, error);
}

static int keep_beneath(const struct stage *stage, struct changes *changes, const char *const *paths,
                        cordon_error *error)
{
    if (!paths || !paths[0])
        return 0;
    for (size_t i = 0; i < changes->count; i++)
        changes->items[i].marked = true;
    for (; *paths; paths++) {
        char absolute[PATH_MAX];
        if (!**paths || !path_join(absolute, stage->roots[0].path, *paths))
            return fail(error, CORDON_ERROR_INVALID, "a path is empty or too long");
        path_clean(absolute);
        for (struct change *change = changes->items; change < changes->items + changes->count; change++) {
            const char *top = stage->roots[change->root].path;
            const char *path = path_relative(absolute, top);
            change->marked &= !path_within(top, absolute) && !(path && path_within(change->path, path));
        }
    }
    changes_drop_marked(changes);
    return 0;
}

char *cordon_stage_diff_paths(const char *id_or_name, const char *const *paths, unsigned flags, int fd,
                              cordon_error *error)
{
    cordon_error cause;
    AUTO_CHANGES changes = { 0 };
    AUTO_STAGE *stage = find_stage(id_or_name, FETCH_CHANGES, &cause);
    int status = load_changes(stage, false, &changes, &cause);
    if (status == 0)
        stage->includes_held = flags & CORDON_DIFF_HELD;
    if (status == 0 && (status = changes_review(stage, &changes, &cause)) == 0)
        status = keep_beneath(stage, &changes, paths, &cause);
    if (status == 0 && fd >= 0)
        status = stage_diff(stage, &changes, flags, fd, &cause);
    return finish(status < 0 ? NULL : stage_report(stage, &changes, false), status, &cause, error);
}

char *cordon_stage_diff(const char *id_or_name, unsigned flags, int fd, cordon_error *error)
{
    return cordon_stage_diff_paths(id_or_name, NULL, flags, fd, error);
}

char *cordon_stage_commit(const char *id_or_name, const char *const *paths, unsigned flags, cordon_error *error)
{
    cordon_error cause;
    AUTO_CHANGES changes = { 0 };
    AUTO_STAGE *stage = find_stage(id_or_name, IRREVERSIBLE, &cause);
    int status = load_changes(stage, true, &changes, &cause);
    if (status == 0) {
        stage->includes_held = flags & CORDON_COMMIT_HELD;
        status = stage_commit(stage, &changes, paths, flags & CORDON_COMMIT_FORCE, &cause);
    }
    json_t *report = status < 0 ? NULL : stage_report(stage, &changes, true);
    json_object_set_new(report, "staged", json_boolean(status != COMMIT_ALL));
    json_object_set_new(report, "notice", json_text(status == COMMIT_ALL_BUT_HELD ? cause.message : NULL));
    return finish(report, status, &cause, error);
}

int cordon_stage_discard(const char *id_or_name, cordon_error *error)
{
    cordon_error cause;
    AUTO_STAGE *stage = find_stage(id_or_name, OPEN_EVEN_DAMAGED | IRREVERSIBLE, &cause);
    int status = stage ? stage_discard(stage, &cause) : -cause.code;
    if (status < 0 && error)
        *error = cause;
    return status;
}
