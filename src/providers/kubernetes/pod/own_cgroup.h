/* A container's limits and usage. It sees its own cgroup at the top of /sys/fs/cgroup, which `cgroups` is: as files
 * under v2, and as a folder for each controller under v1. */
#pragma once

#include "base/buffer.h"
#include "os/usage.h"

/* As POD_REPORT has them. */
void own_cgroup_put_limits(int cgroups, struct buffer *body);
struct usage own_cgroup_usage(int cgroups);
