/* Overwrites secrets in what a server sends, as they are and in the usual encodings. A mask has the length of what it
 * covers, so no framing changes. */
#pragma once

#include "plan/secrets/secret_list.h"

struct redactor_pattern {
    struct buffer text, mask;
    const char *name;
};

/* Zeroed has no secrets. */
struct redactor {
    struct redactor_pattern *patterns;
    size_t pattern_count, longest;
    struct buffer held, masked; /* the end of the stream, as it came and as it is to go out */
    const char *found;          /* the name of a secret that was seen, or NULL */
    bool failed;                /* out of memory */
};

/* The secret must outlive the redactor. */
void redactor_add(struct redactor *redactor, const struct secret *secret);
void redactor_free(struct redactor *redactor);

/* Appends a text that stands by itself. */
void redactor_copy(struct redactor *redactor, const char *bytes, size_t size, struct buffer *out);

/* Appends a stream's next bytes, less an end that any secret could begin with. How much that is must not depend on the
 * value: a command that can put text on the server would learn it byte by byte, from where the stream is cut. */
void redactor_feed(struct redactor *redactor, const char *bytes, size_t size, struct buffer *out);
/* The server has paused, perhaps for an answer: appends all but what really is the start of a secret. */
void redactor_pause(struct redactor *redactor, struct buffer *out);
/* The stream has broken off: as for a pause, but a few bytes are taken for the end of an ordinary text. */
void redactor_cut(struct redactor *redactor, struct buffer *out);
/* Appends the rest. Another stream may follow. */
void redactor_end(struct redactor *redactor, struct buffer *out);
