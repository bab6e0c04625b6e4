/* Telling whether a pid that a container engine reports is that container's on this host. It may instead be one of
 * another namespace or machine. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process's resource group carries the container's `id`, or its command line the `name`. Either may be
 * NULL. */
bool container_process_matches(pid_t pid, const char *id, const char *name);
