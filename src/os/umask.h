/* Reading this process's umask. umask(2) reads only by setting, which the program's other threads would feel. */
#pragma once

/* -1 if it cannot be told. */
int umask_read(void);
