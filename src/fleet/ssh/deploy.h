/* A temporary copy of Cordon on a host that has none installed. */
#pragma once

#include "policy/ssh_hosts.h"

/* Beneath the home on a host. Each deployment is a folder in it. */
#define SSH_DEPLOYED_FOLDER ".cache/cordon/deployed"

struct deployment {
    struct host host; /* for calls that are to use the copy; it borrows from the original, and from this struct */
    char name[17];
    char program[sizeof(SSH_DEPLOYED_FOLDER) + 32];
    uint64_t bytes;
};

/* Copies this installation's programs to a new folder on a host, which needs only a POSIX shell. Both block. A failed
 * deployment removes itself, if the host can still be reached. */
int ssh_deploy(const struct host *host, struct deployment *deployment, cordon_error *error);
int ssh_undeploy(const struct deployment *deployment, cordon_error *error);
