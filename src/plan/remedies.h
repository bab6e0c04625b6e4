/* Why a sandbox cannot read or write a path, and which option would let it.
 *
 * Nothing here looks at the host's files, or at what the plan has learnt of those that are out of sight. So the words
 * can be shown to anyone, the command included. No remedy grants a credential store, or is one that the option would
 * refuse by the path's name. Paths are absolute, clean and inside. */
#pragma once

#include "plan/plan.h"
#include "protocol/denial.h"

enum { REMEDY_SIZE = 1024 };

struct remedy {
    const char *rule;
    char text[REMEDY_SIZE];
};

/* view_find, but past an entry that is there only because the host has a hidden file. */
const struct entry *remedy_find_entry(const struct plan *plan, const char *path);
/* Whether the sandbox has something of its own, or nothing, in place of whatever the host has at the path. */
bool remedy_is_hidden(const struct plan *plan, const char *path);
void remedy_for_hidden(const struct plan *plan, const char *path, bool writing, struct remedy *remedy);
void remedy_for_write(const struct plan *plan, const char *path, enum write_kind kind, struct remedy *remedy);
/* For what the broker refuses by a rule or by the guard's own list. It sets no `rule`. */
void remedy_for_guarded(const struct plan *plan, const char *path, struct remedy *remedy);
/* False unless the path is in a credential store of that home or of the system. */
bool remedy_for_credentials(const char *home, const char *path, struct remedy *remedy);
