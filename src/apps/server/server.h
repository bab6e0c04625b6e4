/* The HTTP server: one more client of the library, with the rights of the user who starts it.
 *
 * Each connection has a thread, which makes the library's blocking calls itself. So a slow reader holds up its own
 * command, and nothing is queued. Sandboxes belong to their keepers, and who may use them is in their records and the
 * tokens' files: the server has nothing to lose in a restart. */
#pragma once

#include "base/buffer.h"

#include <sys/un.h>

struct settings {
    struct buffer certificate, key; /* both empty without TLS */
    uint64_t idle_ms, max_connections, max_upload_bytes, capacity;
};

struct listener {
    int fd;
    bool is_local;     /* a Unix socket, or loopback */
    char address[160]; /* as it was bound, with the port that was given out */
    char *path;        /* of a Unix socket, to remove */
};

/* Binds, and does not listen yet. A NULL address is the default one. */
int listener_open(struct listener *listener, const char *address, cordon_error *error);
void listener_close(struct listener *listener);

struct MHD_Daemon;
/* Takes the listener's descriptor. `settings` must outlive the server. */
struct MHD_Daemon *http_start(struct listener *listener, const struct settings *settings, cordon_error *error);
void http_stop(struct MHD_Daemon *server);

/* One line on stderr, made printable. */
void server_log(const char *format, ...) PRINTF_LIKE(1, 2);
