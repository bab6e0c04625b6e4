/* The verbs that change a running sandbox's allow-list, and so answer the questions of --ask. */
#include "api/long_lived.h"
#include "apps/cli/output.h"
#include "apps/common/handles.h"

static const struct flag flags[] = { { "actor", "adm|agt|atm", "who the event is put down to (default: adm)" }, { 0 } };

static int change_each(struct call *call, int (*change)(cordon_sandbox *, const char *, cordon_error *))
{
    const char *id_or_name = call->operands.items[0];
    const char *actor = call_flag(call, "actor");
    int exit_status = 0;
    AUTO_SANDBOX cordon_sandbox *sandbox = long_lived_open(id_or_name, say_line, &call->error);
    if (!sandbox || long_lived_check_prefix(id_or_name, &call->error) < 0 ||
        (actor && cordon_sandbox_set_actor(sandbox, actor, &call->error) < 0))
        return -1;
    for (size_t i = 1; i < call->operands.count; i++) {
        if (change(sandbox, call->operands.items[i], &call->error) < 0) {
            say("%s", call->error.message);
            exit_status = EXIT_REFUSED;
        }
    }
    return exit_status;
}

static int allow(struct call *call)
{
    return change_each(call, cordon_sandbox_allow);
}

static int revoke_hosts(struct call *call)
{
    return change_each(call, cordon_sandbox_revoke);
}

const struct verb verb_allow = {
    .name = "allow",
    .usage = "ID HOST[:PORT]...",
    .summary = "let a running sandbox reach a host",
    .examples = (const struct example[]){ { "allow work api.example.com", "on ports 80 and 443" },
                                          { "allow work git.example.com:22", "on that port only" },
                                          { 0 } },
    .flags = flags,
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = allow,
};

const struct verb verb_revoke = {
    .name = "revoke",
    .usage = "ID HOST[:PORT]...",
    .summary = "keep a running sandbox from a host, and end its connections there",
    .examples =
        (const struct example[]){ { "revoke work api.example.com", "on every port, whatever allowed it" }, { 0 } },
    .flags = flags,
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = revoke_hosts,
};
