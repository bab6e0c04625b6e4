/* Each end of a link has a relay, which passes messages between a socket and a tunnel:
 *
 *   caller ── relay ══ ssh ══ relay ── keeper or worker
 *
 * The relays keep the wire from falling silent, so that each can tell a quiet peer from a lost one. Where there is
 * nobody to pass a request on to, a relay answers it with a failure of the kind that its sender expects. */
#pragma once

#include "protocol/channel.h"

struct link_relay {
    struct loop *loop;
    uint64_t timeout_ms;
    /* Optional: the wire has ended or is `silent`, while the socket was still open. Must lead to link_relay_end. */
    void (*lost)(void *owner, bool silent);
    void *owner;
    /* Optional: sends a request from the socket on, in whatever form. A failure is the request's answer. */
    int (*forward)(struct channel *far, struct message *request, cordon_error *error);
    uint16_t disconnect_message; /* optional: the type of a last message for the wire, once the socket has ended */

    /* The rest is the relay's. */
    struct channel *near, *far;
    struct tunnel *tunnel;
    int wire; /* a second descriptor, to see bytes arrive */
    struct watch wire_watch;
    struct timer heartbeat, drain_timer;
    unsigned silent_beats;
    bool near_closing, far_closing;
    bool has_request;
    bool carries_port; /* a connection to a port, which outlives the socket: see SANDBOX_CONNECT */
    uint16_t type;     /* of the last request */
    uint32_t id;
    cordon_error failure; /* CORDON_OK for none */
};

/* These take their descriptors. Until a socket is given, messages from the wire are answered with the failure. */
int link_relay_open_wire(struct link_relay *relay, int read_fd, int write_fd, cordon_error *error);
int link_relay_open_socket(struct link_relay *relay, int socket, cordon_error *error);
/* Drops the wire, and closes the socket once it has been told `failure`, which may be NULL. */
void link_relay_end(struct link_relay *relay, const cordon_error *failure);
/* Turns the loop until both sides have ended, and frees what the relay holds. */
void link_relay_run(struct link_relay *relay, const bool *started);
