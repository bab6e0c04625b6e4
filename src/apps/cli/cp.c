/* The verb cp. */
#include "api/steps.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <string.h>

/* The colon of ID:PATH, or NULL for a path on the host. "./a:b" is a path, as for scp. */
static char *colon_of(char *operand)
{
    char *colon = operand + strcspn(operand, ":/");
    return *colon == ':' && colon != operand ? colon : NULL;
}

static int copy(cordon_sandbox *sandbox, bool inward, const char *host_path, const char *path, cordon_error *error)
{
    if (text_equal(host_path, "-"))
        host_path = inward ? "/dev/stdin" : "/dev/stdout";
    return inward ? cordon_sandbox_copy_in(sandbox, host_path, path, error)
                  : cordon_sandbox_copy_out(sandbox, path, host_path, error);
}

static int run_cp(struct call *call)
{
    char *source = call->operands.items[0];
    char *destination = call->operands.items[1];
    char *path = colon_of(destination);
    bool inward = path != NULL;
    if (inward ? colon_of(source) != NULL : !(path = colon_of(source)))
        return fail(&call->error, CORDON_ERROR_INVALID, "%s",
                    inward ? "only one side may be ID:PATH: write ./ before a host path that has a colon"
                           : "one side must be ID:PATH");
    *path++ = '\0';
    cordon_sandbox *sandbox = cordon_sandbox_open(inward ? destination : source, &call->error);
    if (!sandbox)
        return -call->error.code;
    AUTO(strings_free) struct strings held = { 0 };
    int64_t began_ms = clock_wall_ms();
    int left_out = cordon_sandbox_set_user(sandbox, call_flag(call, "user"), 0, &call->error);
    if (left_out == 0)
        left_out = copy(sandbox, inward, inward ? source : destination, path[0] ? path : ".", &call->error);
    if (inward)
        steps_name_held(cordon_sandbox_id(sandbox), began_ms, &held);
    say_all(&held);
    cordon_sandbox_free(sandbox);
    if (left_out > 0)
        say("left out %d %s", left_out, left_out == 1 ? "device, FIFO or socket" : "devices, FIFOs or sockets");
    return left_out < 0 ? left_out : 0;
}

const struct verb verb_cp = {
    .name = "cp",
    .usage = "[--user NAME] SRC DST",
    .summary = "copy a file or tree into or out of a sandbox: one side is ID:PATH, the other a path or - for stdio",
    .flags = (const struct flag[]){ { "user", "NAME", "act as this user of a sandbox with --private-root" }, { 0 } },
    .min_operands = 2,
    .max_operands = 2,
    .run = run_cp,
};
