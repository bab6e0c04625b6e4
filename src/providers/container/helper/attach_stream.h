/* Copies between the keeper's channel and a container's attach stream, in which stdout and stderr come in frames. */
#pragma once

#include "base/buffer.h"
#include "os/libcurl.h"

enum { ATTACH_CHUNK_BYTES = 128 << 10, ATTACH_FRAME_HEADER_BYTES = 8 };

struct attach_chunk {
    char bytes[ATTACH_CHUNK_BYTES];
    size_t size, offset;
};

/* Zeroed but for `attachment`. */
struct attach_stream {
    CURL *attachment;
    struct attach_chunk inward, outward;
    uint8_t header[ATTACH_FRAME_HEADER_BYTES];
    size_t header_size;
    uint32_t frame_left;
    bool input_closed; /* the container reads no more */
    char stderr_start[512];
};

/* Returns when the attach stream has ended (true), or the keeper has closed the channel or has a request. */
bool attach_stream_relay(struct attach_stream *stream);
