/* The descriptors that a tunnel carries. Each is a stream with a source (what is read here and sent), a sink (what
 * arrives and is written here) or both. A source sends only what the far sink has given credit for, so the byte stream
 * underneath is always free to be read, and a stalled stream holds up no other. */
#pragma once

#include "os/pump.h"
#include "protocol/message.h"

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

#define STREAM_NO_SUBJECT UINT64_MAX

struct stream {
    struct stream *next;
    struct tunnel_streams *streams;
    uint32_t number;
    uint64_t subject;
    uint8_t position; /* of its descriptor, in a message that this end sent */
    struct pump_end end;
    bool half_closed, catches_keys;

    bool sending;
    uint64_t sent, may_send, stop_at;

    bool receiving, end_arrived;
    uint64_t written, credited, may_receive;
    uint32_t window_bytes;
    struct buffer held;
    size_t held_offset;
    struct timer drain_timer;
};

/* The owner sets the first group of members and zeroes the rest. */
struct tunnel_streams {
    struct loop *loop;
    struct buffer *wire; /* frames to be sent */
    /* Something has moved: call tunnel_streams_settle before the loop next waits. */
    void (*changed)(void *owner);
    void *owner;
    /* Optional: see tunnel_catch_signal_keys. */
    void (*key_pressed)(void *owner, uint32_t id, int signal_number);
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

/* Takes `fd`, also on failure. The stream becomes the first, and the peer is told nothing. */
int tunnel_streams_add(struct tunnel_streams *streams, uint32_t number, int fd, unsigned access, cordon_error *error);
/* Tells the peer that it neither sends nor receives any more. */
void tunnel_streams_end(struct stream *stream);
/* Takes `fd`, also on failure, and announces it to the peer. One that is open both ways is used as `wanted_mode`. */
int tunnel_streams_export(struct tunnel_streams *streams, int fd, int wanted_mode, uint64_t subject,
                          cordon_error *error);
/* Serves a TUNNEL_OPEN, and returns the stand-in. */
int tunnel_streams_accept(struct tunnel_streams *streams, struct message *frame, cordon_error *error);
/* Says whose the streams are that were accepted since the last call. */
void tunnel_streams_assign(struct tunnel_streams *streams, uint64_t subject);
/* Serves any other frame of RANGE_TUNNEL. */
int tunnel_streams_handle(struct tunnel_streams *streams, struct message *frame, cordon_error *error);

/* Marks what now waits in the subject's sinks or sources, as `marks->incoming` says. The caller frees the items. */
int tunnel_streams_mark(const struct tunnel_streams *streams, uint64_t subject, struct marks *marks,
                        cordon_error *error);
bool tunnel_streams_passed(const struct tunnel_streams *streams, const struct marks *marks);
void tunnel_streams_set_drain_timeout(struct tunnel_streams *streams, uint64_t subject, uint64_t timeout_ms);
void tunnel_streams_quit_sinks(struct tunnel_streams *streams, uint64_t subject);

/* This end is closing: sources send what they hold now, and sinks quit. */
void tunnel_streams_finish_sending(struct tunnel_streams *streams);
/* The peer has gone: sinks write what they hold, and sources quit. */
void tunnel_streams_finish_receiving(struct tunnel_streams *streams);

/* Closes what has ended, and watches the rest. */
void tunnel_streams_settle(struct tunnel_streams *streams);
void tunnel_streams_free(struct tunnel_streams *streams);
