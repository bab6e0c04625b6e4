/* Starts a command's program, between vfork and exec. The guest may be suspended meanwhile, so that a call which is
 * shown to it would wait for ever. */
#pragma once

#include <stdbool.h>

/* As execve. */
void program_execute(const char *path, char *const *argv, char *const *env);
/* False where an open or a stat would be such a call. */
bool program_may_open_files(void);
