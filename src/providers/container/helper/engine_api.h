/* Calls to the Engine API. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "os/libcurl.h"

struct engine_api {
    const char *address;
    CURL *curl; /* keeps the connection between calls */
    unsigned minor_version;
    bool is_podman;
    char product[64]; /* such as "Docker 20.10.24" */
};

struct engine_call {
    const char *method; /* NULL for GET */
    const json_t *body;
    long timeout_s; /* 0 for the usual one */
    /* For a successful answer that comes as JSON lines, for however long: the timeout then bounds a silence, and the
     * call is given up when the keeper goes. A negative return ends it. */
    int (*line)(void *owner, const json_t *value, cordon_error *error);
    void *owner;

    long status;    /* HTTP's; 0 if there was no answer */
    json_t *answer; /* or NULL */
};

static inline void engine_call_free(struct engine_call *call)
{
    json_decref(call->answer);
}
#define AUTO_ENGINE_CALL __attribute__((cleanup(engine_call_free))) struct engine_call

/* Pings the engine, and chooses a version of the API. `address` is borrowed. Call engine_api_close either way. */
int engine_api_open(struct engine_api *api, const char *address, cordon_error *error);
void engine_api_close(struct engine_api *api);

/* A status of 400 or more is a failure, with the engine's own message. */
int engine_api_call(struct engine_api *api, struct engine_call *call, cordon_error *error, const char *path_format, ...)
    PRINTF_LIKE(4, 5);

/* A connection of its own, on which the engine has agreed to carry a container's stdio. */
CURL *engine_api_attach(const struct engine_api *api, const char *name, cordon_error *error);
/* The same for any POST. `path` follows the version, and `json_body` is short, or NULL. */
CURL *engine_api_hijack(const struct engine_api *api, const char *path, const char *json_body, cordon_error *error);
