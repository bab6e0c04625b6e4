/* Replaced by os/cleaner_process.h. */
#pragma once

#include "os/cleaner_process.h"

enum { SCRATCH_CLEANER_FD = 4 };
#define scratch_leave_cleaner(path) cleaner_process_fork_sibling(SCRATCH_CLEANER_FD, path)
