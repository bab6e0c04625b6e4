/* The limits on memory, CPUs and processes that an engine applies. As JSON they are "memory_bytes", "milli_cpus" and
 * "pids", with 0 for none. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

#define ENGINE_LIMITS_GAP                                                                                              \
    "the engine drops this limit: it needs the cgroup controller, which a rootless engine has only when "              \
    "cgroup v2 delegates it"

json_t *engine_limits_json(struct limits limits);
struct limits engine_limits_parse(const json_t *object);
/* Those in the engine's record of a container. */
struct limits engine_limits_of_container(const json_t *record);
/* Sets to 0 each of `applied` that is missing from `other`, or higher there than in `planned`. */
void engine_limits_keep_if_within(struct limits *applied, struct limits other, struct limits planned);

/* The scheduler's period for this share of CPUs: longer where the quota would be below the kernel's least. */
json_int_t engine_limits_cpu_period_us(json_int_t milli_cpus);
