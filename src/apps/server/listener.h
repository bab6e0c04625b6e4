/* The socket that the server listens on. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct listener {
    int fd;
    bool is_local;     /* a Unix socket, or loopback */
    char address[160]; /* as it was bound, with the port that was given out */
    char *path;        /* of a Unix socket, to remove */
};

/* Binds, and does not listen yet. A NULL address is the default one. */
int listener_open(struct listener *listener, const char *address, cordon_error *error);
void listener_close(struct listener *listener);
