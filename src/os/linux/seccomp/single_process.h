/* Keeps a process alone: it can start threads but no process or program, and can signal only itself. One SIGKILL then
 * ends all that it began, and one clock counts all its CPU time. The caller has set no_new_privs. */
#pragma once

#include "base/error.h"

/* Only refuses those calls, so it goes with an allow-list, which also refuses clone3 and other ABIs. */
int single_process_confine(cordon_error *error);
