/* This end of a tunnel, saved together with the machine that has the other end, and taken up again in a copy of that
 * machine. The other end notices nothing, but for the streams that nobody takes up: those end, as if their
 * descriptors here had been closed.
 *
 * The byte stream itself must hold nothing: the other end has read all that was written before tunnel_hold_output, and
 * writes no more. */
#pragma once

#include "base/buffer.h"
#include "protocol/tunnel.h"

/* A stream, by the message that passed its descriptor. */
struct stream_origin {
    uint16_t range;
    uint32_t id;
    bool is_peers; /* the other end sent that message */
    uint8_t position;
};

/* Whether it has read all there is, and its owner has taken all that it can deliver. */
bool tunnel_checkpoint_is_ready(const struct tunnel *tunnel);
/* Rises whenever something arrives, or waits to be read. */
uint64_t tunnel_checkpoint_received_bytes(const struct tunnel *tunnel);
/* How much has been written to a stream's descriptor; negative if the stream has closed. */
int64_t tunnel_checkpoint_delivered_bytes(const struct tunnel *tunnel, struct stream_origin origin);

void tunnel_checkpoint_put(const struct tunnel *tunnel, struct buffer *out);

/* These are for a new tunnel, in this order, and before the loop next turns. */
int tunnel_checkpoint_get(struct tunnel *tunnel, struct cursor *saved, cordon_error *error);
/* Gives a stream a new descriptor, which it takes. It closes that if the stream had closed. */
void tunnel_checkpoint_take_up(struct tunnel *tunnel, struct stream_origin origin, int fd);
void tunnel_checkpoint_end_the_rest(struct tunnel *tunnel);
