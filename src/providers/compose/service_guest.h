/* The guest in one service of a stack that is up. */
#pragma once

#include "providers/common/helper_link.h"
#include "providers/provider.h"

struct service_guest_request {
    const char *address, *project, *name;
    const json_t *service;   /* as in project.h */
    const json_t *inspected; /* what cordon-compose read back of it */
    const char *user;        /* NULL for the service's own */
};

/* Zeroed is closed. */
struct service_guest {
    struct helper_link link;
    struct resource_group *cgroup;
    struct usage last_usage;
    bool ended_out_of_memory;
};

/* Starts the guest, and gives the instance its channel, walls and environment. Call service_guest_close either way. */
int service_guest_open(struct service_guest *guest, const struct service_guest_request *request,
                       struct instance *instance, cordon_error *error);
void service_guest_diagnose(struct service_guest *guest, cordon_error *error);
void service_guest_usage(struct service_guest *guest, struct usage *usage);
void service_guest_close(struct service_guest *guest);

/* A service's limits: from its cgroup where that can be read, and else as the engine reports them. */
struct limits service_guest_limits(const json_t *inspected);
