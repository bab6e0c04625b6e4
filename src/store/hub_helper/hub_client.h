/* Requests to the hub, over one connection where it allows that. */
#pragma once

#include "os/libcurl.h"
#include "store/outbox.h"

enum { POST_TIMEOUT_S = 10 };

struct hub_client {
    char *hub;
    CURL *curl;
};

/* Reads the config afresh; CORDON_ERROR_NOT_FOUND if it names no hub. Call hub_client_close either way. */
int hub_client_open(struct hub_client *client, cordon_error *error);
void hub_client_close(struct hub_client *client);
/* 0 once the hub has taken it; else CORDON_ERROR_UNAVAILABLE, with what happened. */
int hub_client_post(struct hub_client *client, enum hub_route route, const char *body, cordon_error *error);
