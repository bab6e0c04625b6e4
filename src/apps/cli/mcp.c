#include "apps/mcp/mcp.h"

#include "apps/cli/cli.h"
#include "base/scope.h"
#include "client/sandbox.h"
#include "policy/policy.h"

#include <signal.h>

static void say_notice(const char *text)
{
    say("%s", text);
}

static int run(struct call *call)
{
    cordon_policy *policy = call->policy;
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(&call->error);
    if (!sandbox || (!policy_states(policy, "actor") && cordon_policy_set(policy, "actor", "agt", &call->error) < 0))
        return -call->error.code;
    sandbox->notice = say_notice;
    int status = sandbox_start(sandbox, policy, NULL, NULL, &call->error);
    if (status < 0)
        return status;
    (void)signal(SIGPIPE, SIG_IGN);
    /* However this process ends, the sandbox ends with it. */
    AUTO_CLOSE int tether = sandbox_tether(sandbox, &call->error);
    status = tether < 0 ? tether : mcp_serve(sandbox, policy, !policy->ttl_ms && !policy->profile, &call->error);
    int destroyed = cordon_sandbox_destroy(sandbox, status < 0 ? NULL : &call->error);
    return status < 0 ? status : destroyed;
}

const struct verb verb_mcp = {
    .name = "mcp",
    .usage = "[OPTIONS]",
    .summary = "serve one sandbox to an MCP client, on stdio",
    .options = OPTIONS_LONG_LIVED,
    .run = run,
};
