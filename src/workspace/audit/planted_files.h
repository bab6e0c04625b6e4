/* Judges a guarded file after the fact, as a broker would have beforehand. */
#pragma once

#include "workspace/audit/state.h"

/* Remembers the file as it is now. False if there is no room for it. */
bool planted_files_keep_copy(struct audit *audit, const char *path);

/* Sets the file aside unless its change is harmless, and puts back what there was. Returns whether it was planted. */
bool planted_files_judge(const struct audit *audit, struct guard *guard, const char *path, struct guard_match match,
                         const struct audit_listener *listener);
