/* What the caller has decided about a sandbox, for the host to combine with its own config. */
#pragma once

#include "base/buffer.h"
#include "policy/isolation.h"

/* Paths are the caller's. It owns all that it points to. */
struct launch_request {
    cordon_policy *policy;      /* without the rules about the caller's files, and with the values of its variables */
    struct isolation isolation; /* the host may be stricter, but no looser */
    char *workspace;            /* NULL for an empty one */
    char *cwd;                  /* NULL leaves it to a stack's service */
    char *git_user;             /* the text of a git config, or NULL */
    bool kept;                  /* the copies are to outlive the sandbox, until they are released */
    uint64_t capacity;          /* of the host, in live sandboxes; 0 for no limit */
    struct strings protected, unprotected;
    struct strings environment; /* the terminal, locale and time zone, and the values of secrets */
    char *authorities;          /* the text of the caller's SSL_CERT_FILE, for the secrets' servers; or NULL */
};

void launch_request_put(struct buffer *body, const struct launch_request *request);
/* Call launch_request_free either way. */
int launch_request_get(struct cursor *body, struct launch_request *request, cordon_error *error);
void launch_request_free(struct launch_request *request);
