/* Replaced by os/resource_group.h. */
#pragma once

#include "os/cleaner.h"
#include "os/resource_group.h"

struct cgroup;
#define cgroup_probe resource_group_probe
#define cgroup_create(...) ((void *)resource_group_create(__VA_ARGS__))
#define cgroup_features(g) resource_group_features((void *)(g))
#define cgroup_gap(g) resource_group_gap((void *)(g))
#define cgroup_kind(g) resource_group_kind((void *)(g))
#define cgroup_create_child(g, e) ((void *)resource_group_create_child((void *)(g), e))
#define cgroup_observe(...) ((void *)resource_group_observe(__VA_ARGS__))
#define cgroup_read_limits(g, ...) resource_group_read_limits((void *)(g), __VA_ARGS__)
#define cgroup_open_join_fds(g, ...) resource_group_open_join_fds((void *)(g), __VA_ARGS__)
#define cgroup_usage(g) resource_group_usage((void *)(g))
#define cgroup_kill(g) resource_group_kill((void *)(g))
#define cgroup_destroy(g) resource_group_destroy((void *)(g))
#define cgroup_request resource_group_request
#define cgroup_feature resource_group_feature
#define CGROUP_MEMORY RESOURCE_MEMORY
#define CGROUP_CPUS RESOURCE_CPUS
#define CGROUP_PIDS RESOURCE_PIDS
#define CGROUP_CPU_TIME RESOURCE_CPU_TIME
#define CGROUP_KILL RESOURCE_KILL
#define CGROUP_MAX_JOIN_FDS RESOURCE_GROUP_MAX_JOIN_FDS
const struct branch *cgroup_branch(const void *group, enum resource_group_feature feature);
