#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/linux/hardening.h"
#include "os/places.h"
#include "policy/profile_apply.h"
#include "sandbox/supervisor/execs.h"
#include "sandbox/supervisor/reachability.h"
#include "workspace/stage/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

enum { REQUEST_PATIENCE_MS = 30 * 1000 };

static const char *hold_unless_empty(struct resident *resident, const char *text)
{
    return text[0] ? record_hold(&resident->record, text) : NULL;
}

static int read_request(struct resident *resident, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    int status = message_receive(SANDBOX_CREATOR_FD, &message, &storage, REQUEST_PATIENCE_MS, error);
    if (status < 0)
        return status;
    if (fcntl(SANDBOX_CREATOR_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        !(resident->creator = connection_open(resident, SANDBOX_CREATOR_FD, error)))
        return -CORDON_ERROR_SYSTEM;
    resident->creator->answering = true;
    if (message.type != SANDBOX_CREATE || cursor_u32(&message.body) != PROTOCOL_VERSION)
        return fail(error, CORDON_ERROR_PROTOCOL, "cordon-keeper is of another version: install Cordon again");
    resident->record.owner = hold_unless_empty(resident, cursor_string(&message.body));
    resident->record.metadata = hold_unless_empty(resident, cursor_string(&message.body));
    resident->policy = policy_get(&message.body, error);
    if (message.body.left)
        text_print(resident->record.id, sizeof(resident->record.id), "%s", cursor_string(&message.body));
    if (message.body.left)
        resident->capacity = cursor_u64(&message.body);
    return resident->policy ? 0 : -error->code;
}

/* A request that makes no sense leaves no record. */
static int check_request(struct resident *resident, cordon_error *error)
{
    const cordon_policy *policy = resident->policy;
    struct record *record = &resident->record;
    int status = policy->name ? sandbox_name_check(policy->name, error) : 0;
    if (status < 0 || (status = deadline_settle(resident, error)) < 0 ||
        (status = profile_inputs(policy->profile, &policy->input, &resident->inputs, error)) < 0)
        return status;
    record->name = policy->name;
    record->staged = policy->stage;
    record->actor = actor_name(policy->actor);
    record->profile = policy->profile ? policy->profile->id : NULL;
    if (policy->profile)
        ledger_detail(resident, "profile_version", json_text(policy->profile->version));
    if (resident->deadline.idle_ms)
        ledger_detail(resident, "idle_ttl_ms", json_integer((json_int_t)resident->deadline.idle_ms));
    return record->held.failed ? fail_memory(error) : 0;
}

/* It listens before it has a record, so that whoever finds the record can reach it. */
static int claim(struct resident *resident, cordon_error *error)
{
    char path[PATH_MAX];
    /* A relative one would change its meaning with the working directory. */
    if (place_state(path, error) < 0 || setenv("CORDON_STATE_DIR", path, 1) < 0)
        return -CORDON_ERROR_SYSTEM;
    if ((resident->state = state_open(error)) < 0 ||
        (resident->folder = folder_claim(resident->state, resident->record.id, error)) < 0 ||
        (resident->listener = folder_listen(resident->folder, error)) < 0)
        return -error->code;
    connections_listen(resident);
    return ledger_open(resident, error);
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

static void tell_progress(void *resident, const char *line)
{
    resident_notify(resident, line);
}

/* The hook for copies carries no context, and the process makes one sandbox. */
static struct resident *copying;

static void tell_copy_progress(uint64_t done, uint64_t total)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u64(&body, done);
    buffer_put_u64(&body, total);
    if (copying->creator && (done == total || channel_backlog_bytes(copying->creator->channel) == 0))
        channel_post(copying->creator->channel, SANDBOX_PROGRESS, 0, &body);
}

static struct keeper *open_keeper(struct resident *resident, struct plan *plan, cordon_error *error)
{
    text_print(plan->id, sizeof(plan->id), "%s", resident->record.id);
    copying = resident;
    stage_set_progress(tell_copy_progress);
    progress_listen(tell_progress, resident);
    struct keeper *keeper = keeper_open(&resident->loop, plan, error);
    progress_listen(NULL, NULL);
    stage_set_progress(NULL);
    return keeper;
}

static json_t *limit_json(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static void note_limits(struct resident *resident)
{
    const struct limits *limits = &resident->policy->limits;
    ledger_detail(resident, "limits",
                  json_pack("{so so so so}", "memory_bytes", limit_json(limits->memory_bytes), "milli_cpus",
                            limit_json(limits->milli_cpus), "pids", limit_json(limits->pids), "disk_bytes",
                            limit_json(limits->disk_bytes)));
}

static int provision(struct resident *resident, cordon_error *error)
{
    struct record *record = &resident->record;
    struct plan *plan = plan_make(resident->policy, false, error);
    if (!plan)
        return -error->code;
    record->workspace = plan->workspace_is_empty ? NULL : record_hold(&resident->record, plan->workspace);
    if (!(resident->keeper = open_keeper(resident, plan, error)))
        return -error->code;
    resident->keeper->observer = &execs_observer;
    resident->keeper->owner = resident;
    reachability_watch(resident);
    record->tier = tier_name(resident->keeper->provider->tier);
    record->provider = resident->keeper->provider->name;
    note_limits(resident);
    while (resident->notices_told < plan->notices.count)
        resident_notify(resident, plan->notices.items[resident->notices_told++]);
    allow_many_descriptors();
    return place_leave_directory(error);
}

/* Before the first command. */
static int harden(struct resident *resident, cordon_error *error)
{
    (void)resident;
    (void)error;
    harden_privileges(HARDEN_FOR_KEEPER);
    harden_system_calls();
    return 0;
}

static int check_wanted(struct resident *resident, cordon_error *error)
{
    return resident->ending ? resident_check_open(resident, error) : 0;
}

int resident_start(struct resident *resident, cordon_error *error)
{
    static int (*const steps[])(struct resident *, cordon_error *) = {
        read_request,  check_request, claim,          provision,    harden,
        recipe_set_up, check_wanted,  deadline_start, ledger_ready,
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(steps); i++)
        status = steps[i](resident, error);
    return status;
}
