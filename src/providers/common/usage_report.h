/* What a sandbox has used, as it is reported from a container's cgroup, a pod or a virtual machine. */
#pragma once

#include "base/buffer.h"
#include "os/usage.h"

/* On the wire it is four u64, in the order of struct usage. A released pod image sends that. */
void usage_report_put(struct buffer *body, struct usage usage);
struct usage usage_report_get(struct cursor *body);

/* Keeps the higher of each figure. The counters go with the sandbox, so a late reading may know less. */
void usage_report_merge(struct usage *kept, struct usage fresh);
/* For a kill that ended the whole sandbox, and so its counters too. */
void usage_report_add_oom_kill(struct usage *usage);
