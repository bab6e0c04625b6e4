/* QEMU's control protocol: a line of JSON for each command, and one for its answer. All calls block. */
#pragma once

#include "base/json.h"
#include "providers/vm/monitor.h"

/* Reads the greeting, unless that has been done. */
int qmp_connect(struct monitor_control *control, cordon_error *error);
/* Takes `arguments`, which may be NULL. `answer` may be NULL too; otherwise it is the caller's to release. */
int qmp_call(struct monitor_control *control, const char *command, json_t *arguments, json_t **answer,
             cordon_error *error);
/* Gives QEMU a copy of the descriptor, under a name that a later command can use. */
int qmp_pass_descriptor(struct monitor_control *control, const char *name, int fd, cordon_error *error);
