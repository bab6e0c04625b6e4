/* Copies between the keeper's wire and a container's attach stream, in which stdout and stderr come in frames. */
#pragma once

#include "base/buffer.h"
#include "os/libcurl.h"

enum { RELAY_CHUNK_BYTES = 128 << 10, RELAY_FRAME_HEADER_BYTES = 8 };

struct relay_chunk {
    char bytes[RELAY_CHUNK_BYTES];
    size_t size, offset;
};

/* Zeroed but for `attachment`. */
struct relay {
    CURL *attachment;
    struct relay_chunk inward, outward;
    uint8_t header[RELAY_FRAME_HEADER_BYTES];
    size_t header_size;
    uint32_t frame_left;
    bool deaf;           /* the container takes no more */
    char complaint[512]; /* the start of its stderr */
};

/* Returns when the attach stream has ended (true), or the keeper has closed the wire or has a request. */
bool attach_stream_relay(struct relay *relay);
