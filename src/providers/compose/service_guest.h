/* The guest in one service of a stack that is up. */
#pragma once

#include "providers/container/engine_link.h"
#include "providers/provider.h"

struct door_request {
    const char *address, *project, *name;
    const json_t *service; /* as in project.h */
    const json_t *found;   /* what cordon-compose read back of it */
    const char *user;      /* NULL for the service's own */
};

/* Zeroed is closed. */
struct door {
    struct engine_link link;
    struct cgroup *cgroup;
    struct usage last_usage;
    bool ended_out_of_memory;
};

/* Starts the guest, and gives the instance its channel, walls and environment. Call door_close either way. */
int door_open(struct door *door, const struct door_request *request, struct instance *instance, cordon_error *error);
void door_diagnose(struct door *door, cordon_error *error);
void door_usage(struct door *door, struct usage *usage);
void door_close(struct door *door);

/* A service's limits: the kernel's word where it can be had, and else the engine's. */
struct limits service_limits(const json_t *found);
