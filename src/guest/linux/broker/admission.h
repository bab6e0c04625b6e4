/* Decides a change that gives a name to something: by what it puts there, and by the files that it would bring under
 * guard, as when a folder becomes a repository or is moved to a guarded name. These return 0 or an errno. */
#pragma once

#include "guest/linux/broker/guarded_files.h"

/* Refuses what is protected or denied, and else gives the match. */
int admission_check(uint32_t slot, const struct target *target, mode_t type, struct guard_match *match);
/* The same for a change to a file that exists, which may have other names. */
int admission_check_file(uint32_t slot, const struct target *target, struct guard_match *match);

/* Judges the files that the change would bring under guard. Those that do not pass are held and taken away, if they are
 * being moved or are the step's own. Otherwise, and always with `may_hold` false, the change is refused. */
int admission_prepare(uint32_t slot, const struct guard_change *change, bool may_hold);

/* Whether a guarded target may take the contents. If so, what it has now is remembered, and the way is prepared. */
bool admission_allows(uint32_t slot, struct target *target, const struct guard_match *match,
                      const struct guard_contents *contents);
int admission_hold(uint32_t slot, struct target *target, const struct guard_match *match,
                   const struct guard_contents *contents);
/* Installs the contents or holds them. `modified` may be NULL. */
int admission_put(uint32_t slot, struct target *target, const struct guard_match *match,
                  const struct guard_contents *contents, const struct timespec *modified);
