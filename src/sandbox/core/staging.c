#include "sandbox/core/staging.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "protocol/file_api.h"
#include "sandbox/core/slot_table.h"
#include "store/store.h"
#include "workspace/stage/grant.h"
#include "workspace/stage/restored.h"
#include "workspace/stage/review.h"
#include "workspace/transfer.h"

enum { MAX_HELD_REPORTS = 20, MAX_WAITING_REPORTS = 5 };

static int choose_kind(const struct keeper *keeper, const struct stage *stage, const struct provider *provider,
                       cordon_error *error)
{
    enum stage_method method = keeper->plan->policy->stage_method;
    const char *obstacle = "this provider has none";
    if (provider->local && provider->local->mounts_overlays && method != STAGE_COPY)
        obstacle = stage->overlay_failed ? "it cannot be mounted here" : stage_overlay_obstacle(stage);
    if (provider->local && keeper->plan->restored && stage == keeper->stage)
        return STAGE_KIND_OVERLAY; /* the obstacles are those of the host's folder, and it lies on the snapshot */
    if (!obstacle && !kernel_has_syscall_listeners())
        obstacle = "renaming folders on it needs a seccomp listener (Linux 5.19, and no outer sandbox that has one)";
    if (!obstacle)
        return STAGE_KIND_OVERLAY;
    if (method == STAGE_OVERLAY)
        return fail(error, CORDON_ERROR_REFUSED, "cannot stage with an overlay: %s; use --stage-method copy", obstacle);
    return provider->transfer ? STAGE_KIND_TRANSFERRED : STAGE_KIND_COPY;
}

static bool defers_writes(const struct keeper *keeper)
{
    return plan_defers_writes(keeper->plan) && (keeper->instance.offer.capabilities & CAN(NESTED_SANDBOXES));
}

static int prepare_workspace(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    struct plan *plan = keeper->plan;
    if (!plan->policy->stage && !keeper->stage &&
        !((provider->transfer || defers_writes(keeper)) && stage_is_possible(plan)))
        return 0;
    /* No mode waives this: the command would write to the real workspace, with its protections gone from the view. */
    if (!(keeper->instance.offer.capabilities & CAN(STAGED_WORKSPACE)))
        return fail(error, CORDON_ERROR_REFUSED, "cannot enforce %s", capability_table[CAN_STAGED_WORKSPACE].name);
    if (!keeper->stage && !(keeper->stage = stage_create(plan, plan->id, error))) {
        /* The view may be half changed, so no other provider must be tried. */
        error->code = error->code == CORDON_ERROR_SYSTEM ? CORDON_ERROR_SYSTEM : CORDON_ERROR_INVALID;
        return -error->code;
    }
    keeper->instance.stage = keeper->stage;
    if (provider->local && plan->restored && !keeper->stage->has_layers &&
        stage_restore(keeper->stage, plan->restored, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    int kind = choose_kind(keeper, keeper->stage, provider, error);
    return kind < 0 ? kind : stage_make_layers(keeper->stage, plan, kind, error);
}

static void drop_grants(struct keeper *keeper)
{
    keeper->instance.grants = NULL;
    while (keeper->grants) {
        struct stage *grant = keeper->grants;
        keeper->grants = grant->next;
        stage_close(grant);
    }
}

static int stage_granted_folders(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    int status = grant_stages_for_folders(keeper->plan, keeper->stage, &keeper->grants, error);
    for (struct stage *grant = keeper->grants; status == 0 && grant; grant = grant->next) {
        int kind = choose_kind(keeper, grant, provider, error);
        status = kind < 0 ? kind : stage_make_layers(grant, keeper->plan, kind, error);
    }
    return status;
}

int staging_prepare(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    int status = 0;
    for (struct stage *grant = keeper->grants; status == 0 && grant; grant = grant->next)
        status = grant_stage_withdraw(grant, keeper->plan, error);
    drop_grants(keeper); /* an earlier attempt's */
    if (status == 0)
        status = prepare_workspace(keeper, provider, error);
    if (status == 0 && defers_writes(keeper))
        status = stage_granted_folders(keeper, provider, error);
    if (status == 0 && provider->transfer && !keeper->plan->restored) /* which keeps what it writes there */
        status = transfer_stage_grants(keeper->plan, keeper->stage, &keeper->grants, error);
    keeper->instance.grants = keeper->grants;
    return status;
}

bool staging_falls_back(struct keeper *keeper, const cordon_error *cause)
{
    cordon_policy *policy = keeper->plan->policy;
    bool may_copy = policy->stage_method == STAGE_AUTO;
    if (!(keeper->stage || keeper->grants) || !keeper->instance.local.overlay_failed ||
        cause->code != CORDON_ERROR_UNAVAILABLE)
        return false;
    if (keeper->stage)
        keeper->stage->overlay_failed = true;
    if (keeper->grants && may_copy) /* each attempt makes their stages anew */
        policy->stage_method = STAGE_COPY;
    return may_copy;
}

static bool has_overlay(const struct keeper *keeper)
{
    for (const struct stage *grant = keeper->grants; grant; grant = grant->next)
        if (grant->kind == STAGE_KIND_OVERLAY)
            return true;
    return keeper->stage && keeper->stage->kind == STAGE_KIND_OVERLAY;
}

static int establish(struct keeper *keeper, struct stage *stage, cordon_error *error)
{
    int status = stage_establish(stage, keeper->plan, tier_name(keeper->provider->tier), keeper->provider->name, error);
    bool lies_on_host = stage->kind == STAGE_KIND_OVERLAY && !(keeper->plan->restored && stage == keeper->stage);
    return status == 0 && lies_on_host ? stage_watch_origins(stage, keeper->loop, error) : status;
}

static bool stages_folder(const struct keeper *keeper, const char *path)
{
    for (const struct stage *grant = keeper->grants; grant; grant = grant->next)
        if (text_equal(grant->roots[0].path, path))
            return true;
    return keeper->stage && text_equal(keeper->stage->roots[0].path, path);
}

/* Nobody was there to be told when Cordon was killed, or when a TTL's commit met a conflict. */
static void tell_of_waiting_stages(struct keeper *keeper)
{
    AUTO_STORE struct store *store = store_open(NULL);
    AUTO_JSON json_t *records = store ? store_list(store, &(struct record_filter){ 0 }, NULL) : NULL;
    size_t count = 0;
    for (size_t i = json_array_size(records); i-- > 0 && count < MAX_WAITING_REPORTS;) {
        const json_t *record = json_array_get(records, i);
        const char *folder = json_member_text(record, "workspace");
        if (!json_is_true(json_object_get(record, "staged")) || !stages_folder(keeper, folder))
            continue;
        AUTO_STAGE *stage = stage_open(json_member_text(record, "id"), OPEN_AT_ONCE, NULL);
        if (!stage || stage_in_use(stage))
            continue;
        strings_add_format(&keeper->plan->notices,
                           "an earlier sandbox's changes to '%s' have not reached it: `cordon diff %s`, then commit or "
                           "discard",
                           folder, stage->id);
        count++;
    }
}

int staging_establish(struct keeper *keeper, cordon_error *error)
{
    struct plan *plan = keeper->plan;
    int status = 0;
    if (defers_writes(keeper) && !plan->policy->stage)
        tell_of_waiting_stages(keeper);
    /* One that is written here has the only copy of its changes, should the keeper be killed. */
    for (struct stage *grant = keeper->grants; status == 0 && grant; grant = grant->next)
        status = grant->kind == STAGE_KIND_TRANSFERRED ? 0 : establish(keeper, grant, error);
    if (has_overlay(keeper))
        channel_post(keeper->channel, FILES_EMULATE_RENAMES, 0, NULL);
    if (status < 0 || !keeper->stage)
        return status;
    const char *id = keeper->stage->id;
    if (plan->policy->stage)
        strings_add_format(&plan->notices, "changes are staged as %s: `cordon diff %s`, then commit or discard", id,
                           id);
    else if (defers_writes(keeper) && !plan->one_shot)
        stage_update_record(id, true, NULL); /* so that it is listed and never pruned, should the keeper be killed */
    return establish(keeper, keeper->stage, error);
}

/* A provider makes a place in a copy for whatever it mounts there, which is not the command's doing. */
static bool is_mount_point(const struct plan *plan, const struct stage *stage, const struct change *change)
{
    char path[PATH_MAX];
    const char *top = stage->shown_at ? stage->shown_at : stage->roots[change->root].path;
    const struct entry *entry = path_join(path, top, change->path) ? view_find(&plan->view, path) : NULL;
    if (!entry || !text_equal(entry->path, path) || entry->kind == ENTRY_HIDDEN)
        return false;
    return entry->kind != ENTRY_BIND || transfer_has_tree(plan, NULL, entry) ||
           !stage_includes(stage, change->root, change->path);
}

/* A long-lived sandbox has no command left whose denial it could be, and gets a notice. */
static void report_held(struct keeper *keeper, struct denials *denials, const struct stage *stage,
                        const struct change *change)
{
    char path[2 * PATH_MAX];
    bool hidden = !stage_includes(stage, change->root, change->path);
    char remedy[96] = "--unprotect allows it";
    if (change->guarded)
        text_print(remedy, sizeof(remedy), "`cordon commit %s --held` applies it, and --unprotect allows it",
                   stage->id);
    if (change->hold == HOLD_PROTECTED && denials && path_join(path, stage->roots[change->root].path, change->path))
        denials_add(denials, "path", path, "protected, so the sandbox's change to it was held back",
                    hidden ? "it is hidden, and `cordon explain PATH` tells by which rule" : remedy);
    else if (stage->shown_at)
        strings_add_format(&keeper->plan->notices, "held back: %s/%s", stage->roots[0].path, change->path);
    else
        strings_add_format(&keeper->plan->notices, "held back: %s", change_label(stage, change, path));
}

static void report_held_back(struct keeper *keeper, struct denials *denials, const struct stage *stage,
                             const struct changes *changes)
{
    size_t count = 0;
    for (const struct change *change = changes->items; change < changes->items + changes->count; change++) {
        const struct change *parent = change->hold ? changes_parent(changes, change) : NULL;
        if (change->hold && !(parent && parent->hold) && !is_mount_point(keeper->plan, stage, change) &&
            count++ < MAX_HELD_REPORTS)
            report_held(keeper, denials, stage, change);
    }
    if (count > MAX_HELD_REPORTS)
        strings_add_format(&keeper->plan->notices, "held back: %zu more paths", count - MAX_HELD_REPORTS);
}

/* Takes a stage that is established. */
static void commit_stage(struct keeper *keeper, struct denials *denials, struct stage *stage)
{
    AUTO_CHANGES changes = { 0 };
    cordon_error error;
    int status = stage_lock(stage, STAGE_LOCK_TIMEOUT_MS, &error);
    if (status == 0 && (status = stage_changes(stage, true, &changes, &error)) == 0)
        status = stage_commit(stage, &changes, NULL, false, &error);
    if (status < 0 || status == COMMIT_ALL_BUT_HELD)
        text_print(keeper->stage_left, sizeof(keeper->stage_left), "%s", stage->id);
    keeper->commit_failed |= status < 0;
    if (status == COMMIT_ALL_BUT_HELD)
        strings_add_format(&keeper->plan->notices, "stage %s: %s", stage->id, error.message);
    if (status >= 0) {
        report_held_back(keeper, denials, stage, &changes);
    } else {
        stage_update_record(stage->id, true, NULL);
        strings_add_format(&keeper->plan->notices, "the sandbox's changes%s%s are kept as stage %s: %s",
                           stage->shown_at ? " to " : "", stage->shown_at ? stage->shown_at : "", stage->id,
                           error.message);
    }
    origins_stop(stage);
    stage_free(stage);
}

/* A transferred grant that has not changed never gets a record. */
static int commit_grant(struct keeper *keeper, struct denials *denials, struct stage *grant, cordon_error *error)
{
    AUTO_CHANGES changes = { 0 };
    int status = stage_changes(grant, true, &changes, error);
    if (status == 0 && changes.count && !grant->established)
        status = establish(keeper, grant, error);
    if (grant->established)
        commit_stage(keeper, denials, grant);
    else
        stage_close(grant);
    return status;
}

static void finish(struct keeper *keeper, struct denials *denials)
{
    struct stage *stage = take_pointer(&keeper->stage);
    keeper->instance.stage = NULL;
    drop_grants(keeper);
    if (stage && stage->established && !keeper->plan->policy->stage)
        commit_stage(keeper, denials, stage);
    else
        stage_close(stage);
}

void staging_finish(struct keeper *keeper)
{
    finish(keeper, NULL);
}

/* Nothing may write to the stage meanwhile. A guest that is alone may still have bytes for the gate, and so stays. */
static int end_local_sandbox(struct keeper *keeper)
{
    if (!keeper->gate || !keeper->plan->one_shot || keeper->lost || (keeper->slots && keeper->slots->job))
        keeper->provider->destroy(&keeper->instance);
    return 0;
}

int staging_fetch_changes(struct keeper *keeper, struct denials *denials, cordon_error *error)
{
    const struct stage *stage = keeper->instance.stage;
    bool had_grants = keeper->instance.grants;
    bool is_due =
        stage && stage->established && (stage->kind == STAGE_KIND_TRANSFERRED || !keeper->plan->policy->stage);
    if (!had_grants && !is_due)
        return 0;
    const struct transfer_ops *transfer = keeper->provider->transfer;
    int status = transfer ? transfer->copy_back(&keeper->instance, error) : end_local_sandbox(keeper);
    keeper->instance.stage = keeper->instance.grants = NULL;
    /* Even after a failure: what has not come back counts as unchanged. */
    while (keeper->grants) {
        struct stage *grant = keeper->grants;
        cordon_error failure;
        keeper->grants = grant->next;
        if (commit_grant(keeper, denials, grant, &failure) < 0 && status >= 0) {
            *error = failure;
            status = -(int)failure.code;
        }
    }
    if (status < 0)
        error_prefix(error, "the changes to %s are lost", had_grants ? "the workspace or a grant" : "the workspace");
    if (!keeper->plan->policy->stage)
        finish(keeper, denials);
    /* What comes next in a script expects the changes in place, as after any other run on this host. */
    if (status >= 0 && keeper->commit_failed && keeper->plan->one_shot && !transfer)
        return fail(error, CORDON_ERROR_CONFLICT, "the command's changes wait in a stage, and are not in your folders");
    return status;
}
