/* A keeper on another host sees only stand-ins for a command's streams. So what it would learn from the caller's real
 * descriptors, and do about it, is done here. */
#pragma once

#include "protocol/channel.h"

/* Sends any request on. A command's stderr that is its stdout travels as one stream, and a folder is refused. */
int link_streams_forward(struct channel *far, struct message *request, cordon_error *error);
/* For tunnel_narrow_streams: however they were opened, the host can only read stdin and only write the others. */
int link_streams_mode(const struct message *message, size_t index);
