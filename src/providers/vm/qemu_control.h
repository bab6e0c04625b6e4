/* What QEMU is told while it runs. */
#pragma once

#include "providers/vm/monitor.h"

extern const struct monitor_commands qemu_commands;

/* The options that open a layer of the scratch disk, at `path`. `below` is NULL for the lowest. */
struct json_t *qemu_control_describe_layer(const char *name, const char *path, const char *below, bool is_top);
