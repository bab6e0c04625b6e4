/* The revisions of the protocol, and how they differ for a server that offers only tools. */
#pragma once

#include "base/json.h"

#define META_PREFIX "io.modelcontextprotocol/"

struct revision {
    const char *name;
    bool has_batches;
    bool has_annotations;      /* of tools */
    bool has_progress_message; /* and not just a number */
    bool has_titles;
    bool omits_unknown_id; /* from an error, where JSON-RPC has null */
    bool is_stateless; /* there is no handshake or ping: each request names its revision, and each result its type */
};

/* NULL for one that is not served. */
const struct revision *revision_find(const char *name);
/* What `initialize` settles on, when the client asks for `name`, which may be NULL. */
const struct revision *revision_negotiate(const char *name);
/* Newest first. */
json_t *revision_names(void);
