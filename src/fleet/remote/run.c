/* A one-shot run on another host. Its changes come back as a virtual machine's do: into a stage, whose commit is the
 * wall that keeps them within the workspace and off its protected paths. */
#include "fleet/remote/remote.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/remote/launch.h"
#include "fleet/remote/place.h"
#include "fleet/remote/run_mirror.h"
#include "policy/policy.h"
#include "store/store.h"
#include "workspace/stage/review.h"

#include <fcntl.h>
#include <string.h>

#define FETCH_LATER "the workspace's changes wait on the host, for `cordon diff %s`"

enum { MAX_HELD_REPORTS = 20 };

struct run {
    struct placement placement;
    struct remote_launch launch;
    json_t *description;
    json_t *result; /* borrowed, while it is being completed */
    size_t held_count;
    char mirrored[SANDBOX_ID_SIZE]; /* see run_mirror.h; or empty */
    bool changes_on_host;           /* the command has been sent, and the host's copies have not been fetched */
};

static void add_to(json_t *result, const char *list, json_t *value)
{
    json_array_append_new(json_object_get(result, list), value);
}

static bool is_denied(const json_t *result, const char *path)
{
    const json_t *denials = json_object_get(result, "denials");
    for (size_t i = 0; i < json_array_size(denials); i++)
        if (text_equal(json_member_text(json_array_get(denials, i), "target"), path))
            return true;
    return false;
}

static void report_held(struct run *run, const struct stage *stage, const struct changes *changes)
{
    char path[2 * PATH_MAX];
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const struct change *parent = change->hold ? changes_parent(changes, change) : NULL;
        if (!change->hold || (parent && parent->hold) ||
            !path_join(path, stage->roots[change->root].path, change->path) || is_denied(run->result, path) ||
            run->held_count++ >= MAX_HELD_REPORTS)
            continue;
        if (change->hold == HOLD_PROTECTED)
            add_to(run->result, "denials",
                   json_pack("{ss so ss ss}", "kind", "path", "target", json_text(path), "rule",
                             "protected, so the sandbox's change to it was held back", "remedy",
                             "--unprotect allows it"));
        else
            strings_add_format(&run->launch.plan->notices, "held back: %s", path);
    }
}

/* With `details`, the record is open, and mirrors the host. */
static int add_record(const struct run *run, const struct stage *stage, const char *details, cordon_error *error)
{
    const cordon_policy *policy = run->launch.plan->policy;
    struct record record = {
        .state = details ? STATE_ACTIVE : STATE_DESTROYED,
        .name = policy->stage && !stage->shown_at ? policy->name : NULL,
        .profile = policy->profile_name,
        .host = run->launch.host,
        .actor = actor_name(policy->actor),
        .tier = json_member_text(run->description, "tier"),
        .provider = json_member_text(run->description, "provider"),
        .workspace = stage->roots[0].path,
        .details = details,
        .staged = true,
    };
    memcpy(record.id, stage->id, sizeof(record.id));
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? store_add(store, &record, error) : -error->code;
    if (status == -CORDON_ERROR_CONFLICT) {
        record.name = NULL; /* taken during the run, which must not cost it its changes */
        status = store_add(store, &record, error);
    }
    return status;
}

static int record_stage(const struct run *run, struct stage *stage, cordon_error *error)
{
    int status = add_record(run, stage, NULL, error);
    if (status == 0 && (status = stage_write_description(stage, error)) < 0)
        stage_update_record(stage->id, false, NULL);
    return status;
}

/* Changes that could not be fetched come back as a long-lived sandbox's do, when the host is next asked. */
static bool fetch_later(struct run *run)
{
    struct remote_launch *launch = &run->launch;
    cordon_error ignored;
    bool wanted = run->changes_on_host && launch->stage;
    run->changes_on_host = false;
    if (!wanted)
        return false;
    const char *copy = json_member_text(json_object_get(run->description, "policy"), "workspace");
    AUTO_FREE char *details = json_finish(
        json_pack("{s{sb ss?}}", "remote", "implicit_stage", !launch->plan->policy->stage, "copy", copy), NULL);
    if (!details || add_record(run, launch->stage, details, &ignored) < 0 ||
        remote_launch_keep_stage(launch, &ignored) < 0)
        return false;
    files_send(&launch->link, REMOTE_KEEP, NULL, 0, NULL); /* if the link is lost, they are kept anyway */
    return true;
}

static void run_free(void *owner)
{
    struct run *run = owner;
    AUTO_FREE char *notice = fetch_later(run) ? text_format(FETCH_LATER, run->launch.plan->id) : NULL;
    if (notice)
        progress_tell(notice);
    remote_launch_free(&run->launch);
    placement_free(&run->placement);
    json_decref(run->description);
    free(run);
}

/* A stage with no changes never gets a record. */
static int commit(struct run *run, struct stage *stage, cordon_error *error)
{
    AUTO_CHANGES changes = { 0 };
    cordon_error cause;
    int status = stage_changes(stage, true, &changes, error);
    if (status < 0 || changes.count == 0 || (status = record_stage(run, stage, error)) < 0)
        return status;
    status = stage_lock(stage, STAGE_LOCK_TIMEOUT_MS, &cause);
    if (status == 0)
        status = stage_commit(stage, &changes, NULL, false, &cause);
    if (status == COMMIT_ALL_BUT_HELD)
        strings_add_format(&run->launch.plan->notices, "stage %s: %s", stage->id, cause.message);
    if (status >= 0) {
        report_held(run, stage, &changes);
        return 0;
    }
    stage_update_record(stage->id, true, NULL);
    strings_add_format(&run->launch.plan->notices, "the sandbox's changes to %s are kept as stage %s: %s",
                       stage->roots[0].path, stage->id, cause.message);
    return 0;
}

static int keep_staged(struct run *run, struct stage *stage, cordon_error *error)
{
    char digest[STAGE_DIGEST_SIZE];
    cordon_error cause;
    int status = record_stage(run, stage, error);
    if (status < 0)
        return status;
    bool known = stage_digest(stage, true, digest, &cause) == 0;
    json_object_set_new(run->result, "stage", json_string(stage->id));
    if (json_object_get(run->result, "policy"))
        json_object_set_new(run->result, "staged_change",
                            json_pack("{ss ss? so}", "id", stage->id, "sha256", known ? digest : NULL, "error",
                                      json_text(known ? NULL : cause.message)));
    return 0;
}

/* Nothing is committed until all has come. */
static int fetch_changes(struct run *run, cordon_error *error)
{
    struct remote_launch *launch = &run->launch;
    const char *id = launch->plan->id;
    int status = launch->stage ? remote_launch_fetch_stage(&launch->link, id, launch->stage, error) : 0;
    for (struct stage *grant = launch->grants; status == 0 && grant; grant = grant->next)
        status = remote_launch_fetch_stage(&launch->link, id, grant, error);
    run->changes_on_host = status < 0;
    if (status == 0 && launch->stage)
        status = (launch->plan->policy->stage ? keep_staged : commit)(run, launch->stage, error);
    for (struct stage *grant = launch->grants; status == 0 && grant; grant = grant->next)
        status = commit(run, grant, error);
    cordon_error ignored;
    if (launch->stage && !run->changes_on_host) /* now, since the link may not outlive this process */
        worker_link_release(&launch->link, id, NULL, &ignored);
    return status;
}

/* The host names a protected path by its place in the copy. */
static void translate_denials(struct run *run)
{
    const struct plan *plan = run->launch.plan;
    const char *copy = json_member_text(json_object_get(run->description, "policy"), "workspace");
    const json_t *denials = json_object_get(run->result, "denials");
    char path[PATH_MAX];
    for (size_t i = 0; copy && i < json_array_size(denials); i++) {
        const char *target = json_member_text(json_array_get(denials, i), "target");
        const char *rest = target ? path_relative(target, copy) : NULL;
        if (rest && path_join(path, plan->workspace, rest))
            json_object_set_new(json_array_get(denials, i), "target", json_text(path));
    }
}

static void on_recorded(void *owner, const char *id)
{
    struct run *run = owner;
    run_mirror_open(&run->launch, id, run->mirrored);
}

static void on_ended(void *owner, json_t *result)
{
    struct run *run = owner;
    struct strings *notices = &run->launch.plan->notices;
    cordon_error error;
    run->result = result;
    run_mirror_close(run->mirrored); /* first, since its name may go to the stage */
    translate_denials(run);
    if (fetch_changes(run, &error) < 0) {
        if (fetch_later(run))
            error_prefix(&error, FETCH_LATER, run->launch.plan->id);
        else
            error_prefix(&error, "the changes to the workspace are lost");
        json_object_set_new(result, "outcome", json_string("failed"));
        json_object_set_new(result, "error", json_text(error.message));
        json_object_set_new(result, "exit_code", json_null());
        json_object_set_new(result, "signal", json_null());
    }
    if (run->held_count > MAX_HELD_REPORTS)
        strings_add_format(notices, "held back: %zu more paths", run->held_count - MAX_HELD_REPORTS);
    json_object_set_new(result, "host", json_text(run->launch.host));
    for (size_t i = 0; i < notices->count; i++)
        add_to(result, "notices", json_text(notices->items[i]));
    remote_launch_free(&run->launch);
}

static void describe(const struct run *run, cordon_exec *exec)
{
    static const char *const texts[] = { "tier", "provider" };
    const struct plan *plan = run->launch.plan;
    const json_t *theirs = json_object_get(run->description, "notices");
    struct buffer notices = { 0 };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (json_member_text(run->description, texts[i]))
            exec_set_text(exec, texts[i], strdup(json_member_text(run->description, texts[i])));
    exec_set_text(exec, "host", strdup(run->launch.host));
    exec_set_text(exec, "policy", json_finish(json_incref(json_object_get(run->description, "policy")), NULL));
    for (size_t i = 0; i < plan->notices.count; i++)
        buffer_add_format(&notices, "%s\n", plan->notices.items[i]);
    for (size_t i = 0; i < json_array_size(theirs); i++)
        if (json_is_string(json_array_get(theirs, i)) &&
            !strings_contain(&plan->notices, json_string_value(json_array_get(theirs, i))))
            buffer_add_format(&notices, "%s\n", json_string_value(json_array_get(theirs, i)));
    exec_set_text(exec, "notices", buffer_take(&notices));
}

static void show_progress(void *owner, const char *text)
{
    (void)owner;
    progress_tell(text);
}

static int check_name(const cordon_policy *policy, cordon_error *error)
{
    if (!policy || !policy->stage || !policy->name)
        return 0;
    AUTO_STORE struct store *store = store_open(error);
    return store ? store_check_name(store, policy->name, error) : -error->code;
}

static int start(struct run *run, const cordon_policy *policy, const cordon_command *command, cordon_exec **exec,
                 cordon_error *error)
{
    struct remote_launch *launch = &run->launch;
    char id[SANDBOX_ID_SIZE];
    int status = remote_launch_plan(launch, run->placement.host, policy, true, error);
    if (status < 0 || (status = check_name(policy, error)) < 0 || (status = sandbox_id_make(id, error)) < 0 ||
        (status = remote_launch_send_files(launch, id, error)) < 0 ||
        (status = remote_launch_start(launch, &(struct notice_listener){ show_progress, NULL }, &run->description,
                                      error)) < 0)
        return status;
    if (launch->plan->policy->stage)
        strings_add_format(&launch->plan->notices, "changes are staged as %s: `cordon diff %s`, then commit or discard",
                           id, id);
    int socket = fcntl(launch->link.socket, F_DUPFD_CLOEXEC, 0);
    if (socket < 0)
        return fail_errno(error, "keep the link to host '%s'", launch->host);
    if (!(*exec = exec_begin(socket, command, error)))
        return -error->code;
    run->changes_on_host = true;
    describe(run, *exec);
    exec_set_hooks(*exec, &(struct exec_hooks){ on_ended, run_free, run, on_recorded });
    return 1;
}

static int place_and_start(const cordon_policy *policy, const cordon_command *command, cordon_exec **exec,
                           cordon_error *error)
{
    struct run *run = calloc(1, sizeof(*run));
    if (!run)
        return fail_memory(error);
    run->launch.link = NO_FILES_LINK;
    int status = remote_place(policy, &run->placement, error);
    if (status == 0 && !host_is_local(run->placement.host))
        status = start(run, policy, command, exec, error);
    if (status <= 0)
        run_free(run);
    return status;
}

int remote_spawn(const cordon_policy *policy, const cordon_command *command, cordon_exec **exec, cordon_error *error)
{
    cordon_error cause;
    if (!placement_is_asked(policy))
        return 0;
    int status = place_and_start(policy, command, exec, &cause);
    /* As in remote_create, another caller may have taken the last place meanwhile. */
    for (int retry = 0; status < 0 && error_is_no_room(&cause) && retry < HOSTS_MAX; retry++)
        status = place_and_start(policy, command, exec, &cause);
    if (status < 0 && error)
        *error = cause;
    return status;
}
