/* Gives a guarded name new contents, if they are harmless or the user has had them there, and otherwise holds them.
 *
 * What is judged is a copy in the guest's memory, and what is put in place is made from that copy. So no command has a
 * descriptor for it, or another name. Those that return an int return 0 or an errno. */
#pragma once

#include "guest/linux/broker/context.h"
#include "guest/linux/broker/versions.h"

/* Fills zeroed contents, which stay so where nothing is there. EPERM for what is neither a file nor a link. */
int guarded_files_read(struct target *target, struct guard_contents *contents);
/* The same for a file that is to take the place of `path`. */
int guarded_files_read_as(struct target *target, const char *path, struct guard_contents *contents);
/* Whether no other name or descriptor can change the file. Ask before reading it. */
bool guarded_files_is_private(struct target *target);
/* Before a guarded file is removed or replaced, so that the same contents can come back. */
void guarded_files_remember(uint32_t slot, struct target *target);

/* `old` is what `path` has now. */
bool guarded_files_accepts(uint32_t slot, const char *path, const struct guard_match *match,
                           const struct guard_contents *old, const struct guard_contents *contents);
/* Puts the contents in the target's place, by a rename. `modified` may be NULL, for now. */
int guarded_files_install(uint32_t slot, struct target *target, const struct guard_contents *contents,
                          const struct timespec *modified);
int guarded_files_hold(uint32_t slot, const char *path, const struct guard_match *match,
                       const struct guard_contents *contents);
/* After a hold: gives an empty place what the step had removed from it, or else what is harmless of a git config. */
void guarded_files_fill_gap(uint32_t slot, struct target *target, const struct guard_match *match,
                            const struct guard_contents *held);
/* The step's held version of the file, or NULL. */
const struct guard_contents *guarded_files_held(uint32_t slot, const char *path);
/* Returns whether there was one. */
bool guarded_files_drop_held(uint32_t slot, const char *path);
