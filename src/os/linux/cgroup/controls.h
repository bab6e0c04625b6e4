/* The files through which each version of cgroups takes limits and shows meters. */
#pragma once

#include "os/resource_group.h"

/* A sandbox's cgroup in one hierarchy. */
struct branch {
    char *path;
    int dir;
    unsigned features;
    bool unified;
};

/* False where the host has swap and the cgroup at `dir` cannot limit it, so that a memory limit would not be one. */
bool controls_cover_swap(int dir, bool unified);
int controls_apply(const struct branch *branch, const struct limits *limits, cordon_error *error);
/* Fills in the limits that the branch has. */
void controls_read_limits(const struct branch *branch, struct limits *limits);
/* Fills in the meters that the branch has. */
void controls_measure(const struct branch *branch, bool has_children, struct usage *usage);
