#include "sandbox/supervisor/start.h"
#include "sandbox/core/protection_audit.h"

#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/hardening.h"
#include "os/helper.h"
#include "os/places.h"
#include "policy/profile_use.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/exec_checkpoint.h"
#include "sandbox/supervisor/filter_requests.h"
#include "sandbox/supervisor/keeper_events.h"
#include "sandbox/supervisor/listener.h"
#include "sandbox/supervisor/pause.h"
#include "sandbox/supervisor/profile_commands.h"
#include "sandbox/supervisor/reachability.h"
#include "sandbox/supervisor/record_updates.h"
#include "sandbox/supervisor/restart.h"
#include "sandbox/supervisor/snapshot_start.h"
#include "workspace/stage/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

enum { REQUEST_TIMEOUT_MS = 30 * 1000 };

static const char *hold_unless_empty(struct supervisor *supervisor, const char *text)
{
    return text[0] ? record_keep_text(&supervisor->record, text) : NULL;
}

static int read_request(struct supervisor *supervisor, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    int status = message_receive(HELPER_SOCKET_FD, &message, &storage, REQUEST_TIMEOUT_MS, error);
    if (status < 0)
        return status;
    if (fcntl(HELPER_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        !(supervisor->creator = listener_add_connection(supervisor, HELPER_SOCKET_FD, error)))
        return -CORDON_ERROR_SYSTEM;
    supervisor->creator->answering = true;
    if (message.type != SANDBOX_CREATE || cursor_u32(&message.body) != PROTOCOL_VERSION)
        return fail(error, CORDON_ERROR_PROTOCOL,
                    "the sandbox's supervisor process is of another version: install Cordon again");
    supervisor->record.owner = hold_unless_empty(supervisor, cursor_string(&message.body));
    supervisor->record.metadata = hold_unless_empty(supervisor, cursor_string(&message.body));
    supervisor->policy = policy_get(&message.body, error);
    if (message.body.left)
        text_print(supervisor->record.id, sizeof(supervisor->record.id), "%s", cursor_string(&message.body));
    if (message.body.left)
        supervisor->capacity = cursor_u64(&message.body);
    if (message.body.left && cursor_u8(&message.body))
        supervisor->creator->purpose = PURPOSE_TETHER;
    return supervisor->policy ? 0 : -error->code;
}

/* A request that makes no sense leaves no record. */
static int check_request(struct supervisor *supervisor, cordon_error *error)
{
    const cordon_policy *policy = supervisor->policy;
    struct record *record = &supervisor->record;
    int status = policy->name ? sandbox_name_check(policy->name, error) : 0;
    if (status < 0 || (status = deadline_resolve(supervisor, error)) < 0 ||
        (status = profile_inputs(policy->profile, &policy->input, &supervisor->inputs, error)) < 0)
        return status;
    supervisor->deadline.pause = policy->auto_pause ? pause_on_timeout : NULL;
    if (policy->auto_pause)
        record_update_detail(supervisor, "auto_pause", json_true());
    record->name = policy->name;
    record->staged = policy->stage;
    record->actor = actor_name(policy->actor);
    record->profile = policy->profile ? policy->profile->id : NULL;
    if (policy->profile)
        record_update_detail(supervisor, "profile_version", json_text(policy->profile->version));
    if (supervisor->deadline.idle_ms)
        record_update_detail(supervisor, "idle_ttl_ms", json_integer((json_int_t)supervisor->deadline.idle_ms));
    return record->held.failed ? fail_memory(error) : 0;
}

/* It listens before it has a record, so that whoever finds the record can reach it. */
static int claim(struct supervisor *supervisor, cordon_error *error)
{
    char path[PATH_MAX];
    /* A relative state folder would change its meaning with the working directory. */
    if (place_state(path, error) < 0 || setenv("CORDON_STATE_DIR", path, 1) < 0)
        return -CORDON_ERROR_SYSTEM;
    if ((supervisor->state = state_folder_open(error)) < 0 ||
        (supervisor->folder = sandbox_folder_claim(supervisor->state, supervisor->record.id, error)) < 0 ||
        (supervisor->listener = sandbox_folder_listen(supervisor->folder, error)) < 0)
        return -error->code;
    listener_resume(supervisor);
    return record_update_created(supervisor, error);
}

/* Only after the guest has started, since commands are to inherit the creator's limit. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void send_progress(void *supervisor, const char *line)
{
    supervisor_notify(supervisor, line);
}

/* The hook for copies carries no context, and the process makes one sandbox. */
static struct supervisor *copying;

static void send_copy_progress(uint64_t done, uint64_t total)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u64(&body, done);
    buffer_put_u64(&body, total);
    if (copying->creator && (done == total || channel_backlog_bytes(copying->creator->channel) == 0))
        channel_post(copying->creator->channel, SANDBOX_PROGRESS, 0, &body);
}

static struct keeper *open_keeper(struct supervisor *supervisor, struct plan *plan, cordon_error *error)
{
    text_print(plan->id, sizeof(plan->id), "%s", supervisor->record.id);
    plan->restored = supervisor->restored;
    plan->boot_id = restart_first_boot_id(supervisor);
    supervisor->launched_us = clock_now_us();
    copying = supervisor;
    stage_set_progress(send_copy_progress);
    progress_listen(send_progress, supervisor);
    struct keeper *keeper = keeper_open(&supervisor->loop, plan, error);
    progress_listen(NULL, NULL);
    stage_set_progress(NULL);
    return keeper;
}

static json_t *limit_json(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static void note_limits(struct supervisor *supervisor)
{
    const struct limits *limits = &supervisor->policy->limits;
    record_update_detail(supervisor, "limits",
                         json_pack("{so so so so}", "memory_bytes", limit_json(limits->memory_bytes), "milli_cpus",
                                   limit_json(limits->milli_cpus), "pids", limit_json(limits->pids), "disk_bytes",
                                   limit_json(limits->disk_bytes)));
}

/* A folder that the policy or a stack's service names is where every exec starts. */
static int note_workspace(struct supervisor *supervisor, cordon_error *error)
{
    const struct keeper *keeper = supervisor->keeper;
    if (keeper->plan->workspace_is_empty || keeper->plan->policy->cwd || keeper->instance.guest.cwd)
        return 0;
    return sandbox_folder_write_workspace(supervisor->folder, keeper->plan->workspace, error);
}

static int provision(struct supervisor *supervisor, cordon_error *error)
{
    struct record *record = &supervisor->record;
    protection_audit_finish_abandoned();
    struct plan *plan = plan_make_for_broker(supervisor->policy, false, error);
    if (!plan)
        return -error->code;
    record->workspace = plan->workspace_is_empty ? NULL : record_keep_text(&supervisor->record, plan->workspace);
    if (!(supervisor->keeper = open_keeper(supervisor, plan, error)))
        return -error->code;
    supervisor->keeper->listener = &keeper_events;
    supervisor->keeper->owner = supervisor;
    reachability_watch(supervisor);
    record->tier = tier_name(supervisor->keeper->provider->tier);
    record->provider = supervisor->keeper->provider->name;
    note_limits(supervisor);
    while (supervisor->notices_sent < plan->notices.count)
        supervisor_notify(supervisor, plan->notices.items[supervisor->notices_sent++]);
    allow_many_descriptors();
    int status = exec_checkpoint_read(supervisor, error);
    if (status == 0)
        status = note_workspace(supervisor, error);
    return status < 0 ? status : place_leave_directory(error);
}

/* Before the first command. */
static int harden(struct supervisor *supervisor, cordon_error *error)
{
    (void)supervisor;
    (void)error;
    hardening_drop_privileges(HARDEN_FOR_KEEPER);
    hardening_filter_system_calls();
    return 0;
}

static int check_wanted(struct supervisor *supervisor, cordon_error *error)
{
    return supervisor->ending ? supervisor_check_open(supervisor, error) : 0;
}

int start_sandbox(struct supervisor *supervisor, cordon_error *error)
{
    static int (*const steps[])(struct supervisor *, cordon_error *) = {
        read_request,
        snapshot_start_resolve,
        check_request,
        claim,
        provision,
        filter_requests_check_initial,
        harden,
        profile_commands_set_up,
        check_wanted,
        deadline_start,
        record_update_ready,
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(steps); i++)
        status = steps[i](supervisor, error);
    return status;
}
