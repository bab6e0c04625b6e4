#include "network/unix/agent_request.h"

#include <string.h>

#define SESSION_BIND "session-bind@openssh.com"

enum { SSH_AGENTC_REQUEST_IDENTITIES = 11, SSH_AGENTC_SIGN_REQUEST = 13, SSH_AGENTC_EXTENSION = 27 };

static struct cursor take_string(struct cursor *request)
{
    return cursor_slice(request, cursor_u32(request));
}

static bool take_session_bind(struct cursor *request)
{
    struct cursor name = take_string(request);
    if (request->failed || name.left != strlen(SESSION_BIND) || memcmp(name.at, SESSION_BIND, name.left) != 0)
        return false;
    take_string(request); /* the server's key */
    take_string(request); /* the session's id */
    take_string(request); /* the server's signature of that */
    cursor_u8(request);   /* whether the agent is being forwarded */
    return true;
}

/* Nothing may follow the last field: an agent that reads by fields would take it for the next request. */
bool agent_request_is_allowed(struct cursor request)
{
    switch (cursor_u8(&request)) {
    case SSH_AGENTC_REQUEST_IDENTITIES:
        break;
    case SSH_AGENTC_SIGN_REQUEST:
        take_string(&request); /* the key */
        take_string(&request); /* the data */
        cursor_u32(&request);  /* flags */
        break;
    case SSH_AGENTC_EXTENSION:
        if (!take_session_bind(&request))
            return false;
        break;
    default:
        return false;
    }
    return !request.failed && !request.left;
}
