#include "api/long_lived.h"

#include "api/sandbox.h"
#include "base/scope.h"
#include "client/exec.h"
#include "client/host_index.h"
#include "client/summary.h"
#include "store/store.h"
#include "workspace/journal/interrupt.h"

#include <poll.h>

/* Another host's events wake nobody here, so it has to be asked. */
enum { ASK_OTHER_HOSTS_EVERY_MS = 2000 };

cordon_sandbox *long_lived_create(const cordon_policy *policy, const struct creation_options *options,
                                  cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    if (!sandbox)
        return NULL;
    sandbox->capacity = options->capacity;
    sandbox->notice = options->notice;
    sandbox->copy_progress = options->copy_progress;
    return sandbox_start(sandbox, policy, options->owner, options->metadata, error) < 0 ? NULL : take_pointer(&sandbox);
}

bool long_lived_is_at_capacity(const cordon_error *error)
{
    return error_is_no_room(error);
}

cordon_sandbox *long_lived_open(const char *id_or_name, void (*notice)(const char *line), cordon_error *error)
{
    cordon_sandbox *sandbox = cordon_sandbox_open(id_or_name, error);
    if (sandbox)
        sandbox->notice = notice;
    return sandbox;
}

json_t *long_lived_find_live(const char *id, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_STORE struct store *store = store_open(error);
    if (!store || store_find(store, id, &record, error) < 0)
        return NULL;
    if (record.ended_at_ms || record_is_run(&record)) {
        error_set(error, CORDON_ERROR_NOT_FOUND, "there is no live sandbox '%.80s'", id);
        return NULL;
    }
    json_t *report = record_json(&record);
    if (!report)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return report;
}

int long_lived_check_prefix(const char *id_or_name, cordon_error *error)
{
    return sandbox_check_handle(id_or_name, error);
}

int long_lived_tie_to_caller(cordon_sandbox *sandbox, cordon_error *error)
{
    return sandbox_tether(sandbox, error);
}

bool long_lived_interrupt_commit(void)
{
    return interrupt_commit();
}

int long_lived_await_events(int watch, cordon_error *error)
{
    char discarded[4096];
    int timeout_ms = host_index_in_use() ? ASK_OTHER_HOSTS_EVERY_MS : -1;
    if (poll(&(struct pollfd){ .fd = watch, .events = POLLIN }, 1, timeout_ms) < 0 && errno != EINTR)
        return fail_errno(error, "wait for events");
    return read(watch, discarded, sizeof(discarded)) < 0 && errno != EAGAIN ? fail_errno(error, "wait for events") : 0;
}

void long_lived_tell_denials(cordon_command *command)
{
    command->wire.tell_denials = true;
}

int long_lived_set_listed_cwd(cordon_command *command, const char *path, cordon_error *error)
{
    AUTO_FREE char *decoded = json_text_decode(path);
    return decoded ? cordon_command_set(command, "cwd", decoded, error) : fail_memory(error);
}

void long_lived_summarize_result(const json_t *fields, struct strings *lines)
{
    result_summarize(fields, lines);
}
