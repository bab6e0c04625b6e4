/* Compose stacks.
 *
 *   keeper ── control ── cordon-compose ── runs Compose, reads the stack back, and removes it when `control` closes
 *          ══ wire ══ cordon-compose ══ exec stream ══ engine ══ guest          one more for each service with a guest
 *
 * The keeper checks the file (file/stack.h) and settles what it means on this host (project.h). Every process that the
 * engine starts for a service begins as cordon-service-init, which lets none of the image's code run unless the mounts
 * are exactly those that were checked. The messages are those of providers/container/engine.h, and these. */
#pragma once

#include "providers/container/engine.h"

struct json_t;

#define COMPOSE_JOB "cordon-compose"

#define COMPOSE_ENTER ((enum engine_message)100) /* keeper: start the "guest" in the "container", as "user" */
#define COMPOSE_LIST ((enum engine_message)101)  /* the answer has each project's labels and "created_at_ms" */

#define LABEL_STACK "cordon.stack"

/* A service's guest has a name that its image cannot guess. These lie beside it. */
#define SERVICE_INIT_JOB "cordon-service-init"
#define SERVICE_INIT_SUFFIX "." SERVICE_INIT_JOB
#define SERVICE_ORDERS_SUFFIX "-orders"

/* The orders hold two strings, the lines that /etc/passwd and /etc/group should gain or ""; a byte, whether the service
 * can write to the host's files; and then three strings for each mount: its place, device and root. The last two are ""
 * for one that only has to be in its place. */
enum { SERVICE_ORDERS_MAX_BYTES = 16 << 20 };

enum { STACK_BUILD_TIMEOUT_S = 30 * 60, STACK_START_TIMEOUT_S = 10 * 60 };

/* Compose's own program: Docker's plugin if there is one, else docker-compose. Never one within `untrusted`. */
int compose_find(const char *untrusted, char out[PATH_MAX], cordon_error *error);
/* One request, which is taken, to a cordon-compose of its own. */
struct json_t *compose_ask(enum engine_message type, const char *address, struct json_t *request, cordon_error *error);
int compose_remove(const char *address, const char *name, cordon_error *error);
