/* The descriptors that a tunnel carries. Each is a stream with a source (what is read here and sent), a sink (what
 * arrives and is written here) or both. A source sends only what the far sink has given credit for, so the byte stream
 * underneath is always free to be read, and a stalled stream holds up no other. */
#pragma once

#include "os/pump.h"
#include "protocol/guest.h"
#include "protocol/tunnel.h"

/* The id is the stream's number, with STREAM_OF_PEER set if the frame's receiver opened it. */
enum stream_frame {
    TUNNEL_OPEN = RANGE_TUNNEL + 1, /* u8 enum stream_access; stands for a descriptor of the next message */
    TUNNEL_DATA,                    /* bytes */
    TUNNEL_CREDIT,                  /* u32 further bytes that may be sent */
    TUNNEL_END,                     /* no more will be sent */
    TUNNEL_QUIT,                    /* no more is wanted */
};

#define STREAM_OF_PEER 0x80000000U

enum stream_access { STREAM_READABLE = 1, STREAM_WRITABLE = 2 };

enum {
    STREAM_FIRST_WINDOW_BYTES = 16 << 10, /* the credit that both ends assume at the start */
    STREAM_MAX_WINDOW_BYTES = 1 << 20,
    STREAMS_MAX_GROWTH_BYTES = 16 << 20, /* what all windows together may grow by */
    STREAMS_MAX_ACCEPTED = 3072,         /* one more is closed at once, as if its other end had been */
    STREAMS_BUSY_WIRE_BYTES = 128 << 10, /* with this much unsent, sources wait */
};

struct stream;

/* The owner sets the first group of members and zeroes the rest. */
struct stream_set {
    struct loop *loop;
    struct buffer *wire; /* frames to be sent */
    /* Something has moved: call stream_set_settle before the loop next waits. */
    void (*stirred)(void *owner);
    void *owner;
    /* Optional: see tunnel_catch_signal_keys. */
    signal_key_listener *key_pressed;
    void *key_owner;

    struct stream *first;
    uint32_t last_number;
    size_t accepted, growth_bytes;
};

/* How far one stream must get before a message may go on. */
struct mark {
    uint32_t number;
    uint64_t offset;
};

struct marks {
    struct mark *items;
    size_t count;
    bool incoming;
};

static inline uint64_t message_subject(const struct message *message)
{
    return (uint64_t)(message->type & RANGE_MASK) << 32 | message->id;
}

/* Takes `fd`, also on failure, and announces it to the peer. One that is open both ways is used as `wanted_mode`. */
int stream_set_export(struct stream_set *streams, int fd, int wanted_mode, uint64_t subject, cordon_error *error);
/* Serves a TUNNEL_OPEN, and returns the stand-in. */
int stream_set_accept(struct stream_set *streams, struct message *frame, cordon_error *error);
/* Says whose the streams are that were accepted since the last call. */
void stream_set_assign(struct stream_set *streams, uint64_t subject);
/* Serves any other frame of RANGE_TUNNEL. */
int stream_set_handle(struct stream_set *streams, struct message *frame, cordon_error *error);

/* Marks what now waits in the subject's sinks or sources, as `marks->incoming` says. The caller frees the items. */
int stream_set_mark(const struct stream_set *streams, uint64_t subject, struct marks *marks, cordon_error *error);
bool stream_set_passed(const struct stream_set *streams, const struct marks *marks);
void stream_set_limit_patience(struct stream_set *streams, uint64_t subject, uint64_t patience_ms);
void stream_set_quit_sinks(struct stream_set *streams, uint64_t subject);

/* This end is closing: sources send what they hold now, and sinks quit. */
void stream_set_finish_sending(struct stream_set *streams);
/* The peer has gone: sinks write what they hold, and sources quit. */
void stream_set_finish_receiving(struct stream_set *streams);

/* Closes what has ended, and watches the rest. */
void stream_set_settle(struct stream_set *streams);
void stream_set_free(struct stream_set *streams);
