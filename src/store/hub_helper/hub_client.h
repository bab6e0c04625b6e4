/* Requests to the hub, over one connection where it allows that. */
#pragma once

#include "os/libcurl.h"
#include "store/outbox.h"

enum { POST_TIMEOUT_S = 10 };

struct poster {
    char *hub;
    CURL *curl;
};

/* Reads the config afresh; CORDON_ERROR_NOT_FOUND if it names no hub. Call poster_close either way. */
int poster_open(struct poster *poster, cordon_error *error);
void poster_close(struct poster *poster);
/* 0 once the hub has taken it; else CORDON_ERROR_UNAVAILABLE, with what happened. */
int poster_send(struct poster *poster, enum hub_route route, const char *body, cordon_error *error);
