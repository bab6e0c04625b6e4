/* What this host is, and how busy. */
#pragma once

#include "base/json.h"

/* {hostname, kernel, architecture, cordon_version, cpus, load, memory, disk} of this host. The disk is the one that
 * holds the folder `state`. A number that cannot be read is null. */
json_t *host_load_json(int state);
