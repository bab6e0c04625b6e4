/* The answer of a server inside, which is hostile: its bytes become a status, headers and a body, and the HTTP library
 * frames those anew. Whatever follows one answer is dropped. */
#pragma once

#include "base/http_reader.h"

enum { OUTWARD_MAX_HEAD_BYTES = 32 << 10 };

/* Set the first two members, and call outward_begin. It must not move after that. */
struct outward_answer {
    bool is_for_head, may_upgrade; /* of the request */

    unsigned status;       /* 0 until the final head has come */
    struct strings fields; /* pairs of a name and a value; those that are passed on */
    bool has_length;
    uint64_t length;
    struct buffer body; /* what has come, for the owner to take; after a 101, the new protocol's bytes */
    bool is_complete;
    const char *fault; /* why nothing more can be read, or NULL */

    struct http_reader reader;
};

void outward_begin(struct outward_answer *answer);
void outward_feed(struct outward_answer *answer, const char *bytes, size_t size);
/* The server has closed. */
void outward_finish(struct outward_answer *answer);
/* Whether more is to be fed. */
bool outward_is_open(const struct outward_answer *answer);
void outward_free(struct outward_answer *answer);
