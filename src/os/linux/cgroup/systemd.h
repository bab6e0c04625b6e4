/* Transient, delegated scopes: from the system's manager for root, and from their own for other users. The functions
 * that return text return NULL for success, or else static text with the cause and the remedy. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

bool systemd_is_running(void);
/* Checks that a scope could be asked for, and gives the file that lists the controllers it would have. */
const char *systemd_find_manager(char controllers_file[PATH_MAX]);
/* Why a scope has no more than these cgroup features. */
const char *systemd_explain(unsigned features);
/* Has one or two processes of ours put into a new scope, which goes away with the last of them. */
const char *systemd_start_scope(const pid_t *pids, size_t count, char folder[PATH_MAX]);
