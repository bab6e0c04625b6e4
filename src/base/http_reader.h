/* Reads HTTP/1 messages with llhttp, one at a time, and writes their parts out again. Nothing is passed on as it came,
 * so the peer cannot frame a message differently from how it was read here. */
#pragma once

#include "base/buffer.h"

#include <llhttp.h>
#include <sys/types.h>

enum { HTTP_MAX_HEAD_BYTES = 128 * 1024 };

enum http_next { HTTP_READ_BODY, HTTP_SKIP_BODY, HTTP_STOP };

struct http_handler {
    llhttp_type_t type;
    enum http_next (*head)(void *owner);
    bool (*body)(void *owner, const char *bytes, size_t size); /* false to stop */
};

struct http_reader {
    const struct http_handler *handler;
    void *owner;
    llhttp_t parser;
    struct buffer target;  /* or a response's reason phrase */
    struct strings fields; /* pairs of a name and a value: the head's, and after that the trailers */
    bool between_chunks, is_complete;
    const char *fault; /* what is wrong with the message, or NULL */
    /* The rest is the reader's. */
    struct buffer text;
    size_t head_bytes;
};

/* For the first message and for each after it. The reader is zeroed but for its handler and owner, or has been used. */
void http_reader_begin(struct http_reader *reader);
void http_reader_free(struct http_reader *reader);
/* Returns how many bytes it took, which is fewer only where the message is complete; -1 on a fault or a stop. */
ssize_t http_reader_feed(struct http_reader *reader, const char *bytes, size_t size);
/* The peer has closed, which completes a message that has no other framing. */
void http_reader_finish(struct http_reader *reader);

/* The value of a field that must not be repeated, or NULL. A repeat is a fault. */
const char *http_reader_field(struct http_reader *reader, const char *name);
/* Whether a name is in `names`, which has a space on each side of each. Letter case does not matter. */
bool http_name_is_among(const char *name, const char *names);

void http_put_field(struct buffer *out, const char *name, const char *value);
/* An empty one is left out. */
void http_put_chunk(struct buffer *out, const char *bytes, size_t size);
/* The last chunk, with the reader's trailers. */
void http_put_last_chunk(struct buffer *out, const struct http_reader *reader);
