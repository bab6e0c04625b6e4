/* The verbs that pause a long-lived sandbox and let it go on. */
#include "api/long_lived.h"
#include "apps/cli/output.h"
#include "apps/common/handles.h"

static const struct flag flags[] = { { "actor", "adm|agt|atm", "who the event is put down to (default: adm)" }, { 0 } };

static int change_each(struct call *call, int (*change)(cordon_sandbox *, cordon_error *))
{
    const char *actor = call_flag(call, "actor");
    int exit_status = 0;
    for (size_t i = 0; i < call->operands.count; i++) {
        AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(call->operands.items[i], say_line, &call->error);
        if (!sandbox || (actor && cordon_sandbox_set_actor(sandbox, actor, &call->error) < 0) ||
            change(sandbox, &call->error) < 0) {
            say("%s", call->error.message);
            exit_status = EXIT_REFUSED;
        }
    }
    return exit_status;
}

static int pause_each(struct call *call)
{
    return change_each(call, cordon_sandbox_pause);
}

static int resume_each(struct call *call)
{
    return change_each(call, cordon_sandbox_resume);
}

const struct verb verb_pause = {
    .name = "pause",
    .usage = "ID...",
    .summary = "stop a sandbox's processes and its TTL",
    .flags = flags,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = pause_each,
};

const struct verb verb_resume = {
    .name = "resume",
    .usage = "ID...",
    .summary = "let a paused sandbox go on",
    .flags = flags,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = resume_each,
};
