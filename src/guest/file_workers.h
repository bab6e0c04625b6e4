/* The guest's side of the file API: one forked worker for each operation, with the guest's view and rights. */
#pragma once

#include "guest/guest.h"
#include "os/loop.h"
#include "protocol/file_api.h"

/* Serves a message of RANGE_FILES without blocking. The worker is a child that the caller must reap. */
int file_workers_handle(struct loop *loop, const struct command_walls *walls, struct message *message,
                        cordon_error *error);
/* Returns how many are running. */
size_t file_workers_list(pid_t pids[FILES_MAX_WORKERS]);
