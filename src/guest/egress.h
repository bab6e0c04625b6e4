/* The guest's half of the gate (see network/gate.h): it answers look-ups, listens, and passes on what it accepts. It
 * decides nothing, so that nothing rests on it. */
#pragma once

#include "os/tcp_segments.h"
#include "protocol/channel.h"

struct egress;

/* Serves a message of RANGE_GATE. The first one creates *egress, which lasts as long as the guest, and
 * takes `syn_sockets` unless it brings its own. */
int egress_handle(struct egress **egress, struct loop *loop, struct channel *channel, int syn_sockets[TCP_FAMILY_COUNT],
                  struct message *message, cordon_error *error);
/* Passes on the connections that are waiting, whose clients may have written and exited already. Accepts NULL. */
void egress_catch_up(struct egress *egress);
