/* Byte streams that outlive the connection, or wire, which carries them. Each end keeps what it has sent until the
 * other has passed it on, and over a new wire each says how far it got. A substream whose reader stalls holds up no
 * other. The two ends are alike, and neither trusts the other. SIGPIPE must be blocked or ignored. */
#pragma once

#include "base/buffer.h"
#include "os/loop.h"

enum {
    STREAM_MAX_SUBSTREAMS = 2,
    STREAM_WINDOW_BYTES = 1 << 20,
    STREAM_KEEPALIVE_MS = 4000,
    STREAM_MAX_MISSED_KEEPALIVES = 3, /* after which a wire counts as broken */
};

enum resumable_frame {
    STREAM_HELLO = 1, /* u32 version, and a u64 for each substream: the bytes received. First on each wire. */
    STREAM_DATA,      /* the id is the substream, here and below */
    STREAM_ACK,       /* u64: the bytes passed on. Also the keep-alive. */
    STREAM_END,
};

struct substream {
    struct resumable_stream *stream;
    int socket;
    struct watch watch;
    struct buffer kept;   /* the outgoing bytes from `acked` on */
    uint64_t acked, sent; /* offsets */
    bool drained, end_sent;
    struct buffer inbox; /* the incoming bytes up to `received` */
    uint64_t received, reported;
    bool ended, shut;
};

struct resumable_stream {
    bool attached;        /* there is a wire */
    bool established;     /* and the other end has been heard on it */
    cordon_error failure; /* its code is not 0 once the other end has misbehaved, or memory has run out */
    /* The rest is private. */
    struct loop *loop;
    struct substream substreams[STREAM_MAX_SUBSTREAMS];
    size_t substream_count;
    int in, out;
    struct watch in_watch, out_watch;
    struct buffer input, output;
    struct timer keepalive;
    unsigned missed_keepalives;
};

/* Takes the sockets. */
void resumable_stream_open(struct resumable_stream *stream, struct loop *loop, const int *sockets, size_t count);
/* Takes two descriptors as the wire, in place of any earlier one. */
void resumable_stream_attach(struct resumable_stream *stream, int in, int out);
void resumable_stream_detach(struct resumable_stream *stream);
/* Every substream has ended both ways, and all has been passed on. */
bool resumable_stream_finished(const struct resumable_stream *stream);
void resumable_stream_close(struct resumable_stream *stream);
