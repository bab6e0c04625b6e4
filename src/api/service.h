/* For the processes that others call on: the command when ssh starts it, and the HTTP server. */
#pragma once

#include "base/list.h"

/* If `flag` is one with which another host's Cordon starts this one over ssh, serves that host on stdio, sets the exit
 * status and returns true. */
bool service_answer_remote(const char *flag, int *exit_status);

/* Becomes the HTTP server. `flags` are NAME=VALUE. Returns only on failure. */
int service_exec_server(const struct strings *flags, cordon_error *error);

/* Keeps the sandboxes' records open, since whoever opens them while nobody else has must first rebuild an index. */
struct store *service_hold_records(cordon_error *error);
void service_release_records(struct store **records);

/* A file with no name, on the state folder's disk where that can be, and otherwise in memory. */
int service_scratch_file(cordon_error *error);
