/* Compose stacks.
 *
 *   keeper ── helper link ── cordon-compose: runs Compose, reads the stack back, and removes it when the link closes
 *          ══ channel ══ cordon-compose ══ exec stream ══ engine ══ guest       one more for each service with a guest
 *
 * The keeper checks the file (file/compose_file.h) and resolves its paths on this host (project.h). Every process that
 * the engine starts for a service begins as cordon-service-init, which lets none of the image's code run unless the
 * mounts are exactly those that were checked. The requests are those of providers/container/engine.h, and these. */
#pragma once

#include "providers/container/engine.h"

#define COMPOSE_JOB "cordon-compose"

enum compose_request {
    COMPOSE_ENTER = ENGINE_FIRST_UNUSED, /* starts the "guest" in the "container", as "user" */
    COMPOSE_LIST,                        /* the answer has each project's labels and "created_at_ms" */
    COMPOSE_PAUSE,                       /* "name", and "paused" to tell a pause from its end */
};

enum { STACK_BUILD_TIMEOUT_S = 30 * 60, STACK_START_TIMEOUT_S = 10 * 60 };

/* Compose's own program: Docker's plugin if there is one, else docker-compose. Never one within `untrusted`. */
int compose_find(const char *untrusted, char out[PATH_MAX], cordon_error *error);
/* Removes every part of the stack `name`. */
int compose_remove(const char *address, const char *name, cordon_error *error);
