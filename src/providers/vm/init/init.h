/* The first process of a virtual machine. See providers/vm/init_protocol.h. */
#pragma once

#include "os/usage.h"
#include "providers/vm/init_protocol.h"

struct init {
    struct files_link service;
    pid_t relay; /* carries the service's answers to its port */
    int channel;
    int guest_program, scratch, cgroups; /* these lie outside the sandbox's root */
    uid_t uid;
    gid_t gid;
    pid_t guest;
};

/* Loads the drivers and opens the ports. */
int boot(struct init *init, cordon_error *error);
/* Waits for a driver to make the node. */
int await_device(const char *path, cordon_error *error);
/* Makes the folder first, if it is missing. */
int mount_new(const char *type, const char *target, unsigned long flags, const char *options, cordon_error *error);

/* Mounts both disks, and makes the image this process's root, writable until root_seal. The working directory stays on
 * the scratch disk. */
int root_enter(struct init *init, cordon_error *error);
/* For the orders that are about a path. */
int root_obey(struct init *init, enum order type, struct cursor *body, cordon_error *error);
/* Makes `path` a read-only mount, apart from the mounts beneath it. */
int root_seal(const char *path, cordon_error *error);

int sandbox_configure(struct init *init, struct cursor *body, cordon_error *error);
int sandbox_start(struct init *init, cordon_error *error);
struct usage sandbox_usage(const struct init *init);
/* Returns once no process of it is left. */
void sandbox_end(struct init *init);
