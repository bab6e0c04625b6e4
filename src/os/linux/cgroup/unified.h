/* Finds room for a sandbox on cgroup v2, where a cgroup cannot both hold processes and give controllers to the cgroups
 * beneath it, and where most of the tree is systemd's. */
#pragma once

#include "os/linux/cgroup/hierarchy.h"
#include "os/resource_group.h"

struct unified_parent {
    char folder[PATH_MAX]; /* where the sandbox's cgroup is to be made */
    unsigned features;     /* that a cgroup made there will have */
    bool in_scope;
    const char *gap; /* why it is not more */
};

/* What unified_prepare can be expected to give of `wanted`. Changes nothing. */
unsigned unified_probe(const struct membership *own, unsigned wanted, const char **gap);
/* Takes the least intrusive way that gives `needed`, or else the most of it, and adds what it can of `optional`.
 * A lack of room is no failure: it leaves no features. */
int unified_prepare(const struct membership *own, const struct resource_group_request *request,
                    struct unified_parent *parent, cordon_error *error);
/* The features that go with the controllers listed in a file. */
unsigned unified_features(int dir, const char *file);
/* Gives these features to the cgroups beneath `dir`, which must hold no process. Returns those that they now have. */
unsigned unified_enable(int dir, unsigned features);
