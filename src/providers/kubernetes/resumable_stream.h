/* Byte streams, called lanes, that outlive the wire which carries them. Each end keeps what it has sent until the other
 * has passed it on, and over a new wire each says how far it got. A lane whose reader stalls holds up no other. The
 * two ends are alike, and neither trusts the other. SIGPIPE must be blocked or ignored. */
#pragma once

#include "base/buffer.h"
#include "os/loop.h"

enum {
    SESSION_MAX_LANES = 2,
    SESSION_WINDOW_BYTES = 1 << 20,
    SESSION_PULSE_MS = 4000,
    SESSION_SILENT_PULSES = 3, /* after which a wire counts as broken */
};

enum session_frame {
    SESSION_HELLO = 1, /* u32 version, and a u64 for each lane: the bytes received. First on each wire. */
    SESSION_DATA,      /* the id is the lane, here and below */
    SESSION_ACK,       /* u64: the bytes passed on. Also the sign of life. */
    SESSION_END,
};

struct lane {
    struct session *session;
    int socket;
    struct watch watch;
    struct buffer kept;   /* the outgoing bytes from `acked` on */
    uint64_t acked, sent; /* offsets */
    bool drained, end_sent;
    struct buffer inbox; /* the incoming bytes up to `received` */
    uint64_t received, reported;
    bool ended, shut;
};

struct session {
    bool attached;        /* there is a wire */
    bool greeted;         /* and the other end has been heard on it */
    cordon_error failure; /* its code is not 0 once the other end has misbehaved, or memory has run out */
    /* The rest is the session's. */
    struct loop *loop;
    struct lane lanes[SESSION_MAX_LANES];
    size_t lane_count;
    int in, out;
    struct watch in_watch, out_watch;
    struct buffer input, output;
    struct timer pulse;
    unsigned silent_pulses;
};

/* Takes the sockets. */
void session_open(struct session *session, struct loop *loop, const int *sockets, size_t count);
/* Takes two descriptors as the wire, in place of any earlier one. */
void session_attach(struct session *session, int in, int out);
void session_detach(struct session *session);
/* Every lane has ended both ways, and all has been passed on. */
bool session_finished(const struct session *session);
void session_close(struct session *session);
