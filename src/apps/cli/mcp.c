/* The verb mcp. */
#include "apps/cli/call.h"
#include "apps/mcp/serve.h"

static int run(struct call *call)
{
    return mcp_serve(call->policy, &call->error);
}

const struct verb verb_mcp = {
    .name = "mcp",
    .usage = "[OPTIONS]",
    .summary = "serve one sandbox to an MCP client, on stdio",
    .examples = (const struct example[]){ { "mcp", "this project, no network" },
                                          { "mcp --stage --allow-host example.com", "one host, changes held back" },
                                          { 0 } },
    .options = OPTIONS_LONG_LIVED,
    .common_options =
        (const char *const[]){ "profile", "workspace", "read", "write", "stage", "allow-host", "memory", NULL },
    .run = run,
};
