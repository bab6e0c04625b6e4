#include "guest/linux/broker/broker.h"

#include "base/scope.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/broker/attributes.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/names.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/open.h"
#include "guest/linux/broker/open_files.h"
#include "guest/linux/broker/pending_files.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/refused_writes.h"
#include "guest/linux/broker/rename.h"
#include "guest/linux/broker/single_file.h"
#include "protocol/path_rules.h"

enum { IDLE_AFTER_MS = 1 };

static int (*const handlers[OPERATION_COUNT])(const struct request *request) = {
    [OPERATION_OPEN] = open_handle,
    [OPERATION_TRUNCATE] = open_handle_truncate,
    [OPERATION_MAKE_FOLDER] = names_make_folder,
    [OPERATION_MAKE_NODE] = names_make_node,
    [OPERATION_SYMLINK] = names_symlink,
    [OPERATION_LINK] = names_link,
    [OPERATION_REMOVE] = names_remove,
    [OPERATION_RENAME] = rename_handle,
    [OPERATION_CHMOD] = attributes_handle,
    [OPERATION_CHOWN] = attributes_handle,
    [OPERATION_SET_TIMES] = attributes_handle,
    [OPERATION_SET_XATTR] = attributes_handle,
    [OPERATION_REMOVE_XATTR] = attributes_handle,
};

static void on_idle(void *owner);
static struct timer idle_timer = { .due = on_idle };

static void on_idle(void *owner)
{
    int pending_ms = pending_files_settle_closed();
    int open_ms = open_files_settle_due();
    (void)owner;
    steps_flush_all();
    if (pending_ms >= 0 || open_ms >= 0)
        timer_start(broker.loop, &idle_timer,
                    (uint64_t)(open_ms < 0 || (pending_ms >= 0 && pending_ms < open_ms) ? pending_ms : open_ms));
}

static void answer(const struct notification *call, int result)
{
    nested_rules_set_caller(NULL);
    guest_identity_resume();
    broker.meets_host_file = false;
    if (result == ANSWER_CONTINUE)
        notify_continue(call);
    else if (result != ANSWER_GIVEN)
        notify_return(call, result);
    timer_start(broker.loop, &idle_timer, IDLE_AFTER_MS);
}

static bool may_continue(const struct request *request)
{
    if (request->operation == OPERATION_OPEN || request->operation == OPERATION_TRUNCATE)
        return open_may_continue(request);
    return handlers[request->operation] != attributes_handle;
}

static int handle(const struct request *request)
{
    int result = single_file_is_granted() ? single_file_handle(request) : ANSWER_CONTINUE;
    return result == ANSWER_CONTINUE ? handlers[request->operation](request) : result;
}

static void on_change(void *owner, const struct notification *call)
{
    struct request request;
    int cause = request_read(call, &request);
    (void)owner;
    if (cause) {
        answer(call, may_continue(&request) ? ANSWER_CONTINUE : cause);
        return;
    }
    /* So that each call finds the files as the calls before it have left them. */
    pending_files_settle_closed();
    if (request.paths->lookup != LOOKUP_DESCRIPTOR)
        open_files_settle_due();
    nested_rules_set_caller(call);
    broker.suspects_change = false;
    int result = handle(&request);
    guest_identity_resume();
    refused_writes_report(&request, result);
    answer(call, result);
}

static void on_bind(void *owner, const struct notification *call)
{
    (void)owner;
    nested_rules_set_caller(call);
    answer(call, names_bind(call));
}

static void on_watched_call(void *owner, const struct notification *call)
{
    (void)owner;
    answer(call, pending_files_on_watched_call(call));
}

static void on_status(void *owner, const struct notification *call)
{
    int result = single_file_on_status(call);
    if (result == ANSWER_CONTINUE && call->call == CALL_NEWFSTATAT)
        on_watched_call(owner, call);
    else
        answer(call, result);
}

static void on_execute(void *owner, const struct notification *call)
{
    (void)owner;
    answer(call, reads_on_execute(call));
}

/* The broker could no longer read the paths of a process that is not dumpable, so none becomes so. */
static void on_set_dumpable(void *owner, const struct notification *call)
{
    (void)owner;
    answer(call, call->args[1] == 0 ? 0 : ANSWER_CONTINUE);
}

void broker_catch_up(uint32_t slot)
{
    pending_files_settle(slot, false);
    struct step *step = steps_find(slot);
    if (step) {
        open_files_settle(step, false);
        steps_flush(step);
    }
}

void broker_end_step(uint32_t slot)
{
    pending_files_settle(slot, true);
    open_files_settle(steps_find(slot), true);
    steps_end(slot);
    if (broker.guard)
        guard_refresh(broker.guard);
    if (slot >= GUARD_FIRST_FILE_SLOT)
        keeper_link_ask(slot, GUARD_END_STEP, NULL, -1, NULL);
}

void broker_finish(void)
{
    pending_files_settle_closed();
    while (steps_any())
        broker_end_step(steps_any()->slot);
}

bool broker_is_running(void)
{
    return broker.guard;
}

/* Most sandboxes need none of these, which are frequent. */
static int register_lookups(struct loop *loop, cordon_error *error)
{
    static const enum notified_call status_calls[] = { CALL_STAT, CALL_LSTAT, CALL_NEWFSTATAT, CALL_STATX };
    int status = broker.judges_reads ? notify_register(loop, CALL_EXECVE, NOTIFY_ALWAYS, on_execute, NULL, error) : 0;
    for (size_t i = 0; status == 0 && single_file_is_granted() && i < COUNT_OF(status_calls); i++)
        status = notify_register(loop, status_calls[i], NOTIFY_ALWAYS, on_status, NULL, error);
    return status;
}

static int register_calls(struct loop *loop, cordon_error *error)
{
    /* With no handler a call gets ENOSYS, on which programs fall back to its older forms. */
    static const struct {
        enum notified_call call;
        notify_handler *handler;
    } others[] = {
        { CALL_BIND, on_bind },          { CALL_CLOSE, on_watched_call },
        { CALL_FSTAT, on_watched_call }, { CALL_NEWFSTATAT, on_watched_call },
        { CALL_PRCTL, on_set_dumpable }, { CALL_OPENAT2, NULL },
        { CALL_SETXATTRAT, NULL },       { CALL_REMOVEXATTRAT, NULL },
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(others); i++)
        status = notify_register(loop, others[i].call, NOTIFY_REQUIRED, others[i].handler, NULL, error);
    for (enum notified_call call = 0; status == 0 && call < NOTIFIED_CALL_COUNT; call++) {
        enum operation operation = request_operation(call);
        bool always = operation != OPERATION_OPEN || broker.judges_reads || single_file_is_granted();
        if (operation)
            status = notify_register(loop, call, always ? NOTIFY_ALWAYS : NOTIFY_REQUIRED, on_change, NULL, error);
    }
    return status < 0 ? status : register_lookups(loop, error);
}

int broker_start(struct loop *loop, struct guard_setup *setup, int socket, cordon_error *error)
{
    broker = (struct broker){ .loop = loop, .setup = *setup };
    *setup = (struct guard_setup){ 0 };
    broker.judges_reads = path_rules_deny_any(&broker.setup);
    keeper_link_open(socket);
    if (!(broker.guard = guard_open(&broker.setup)))
        return fail_memory(error);
    notify_watch_slots(broker_end_step);
    return register_calls(loop, error);
}
