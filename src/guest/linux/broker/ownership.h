/* An edit must not change who may use a file. But in the sandbox's user namespace every other group appears as
 * OVERFLOW_ID, so a program that copies a file, or writes a new one in its place, cannot say which group it means. The
 * keeper can. Where that fails too, the program would carry on and set the old mode, which is then narrowed. */
#pragma once

#include "guest/linux/calls/target.h"
#include "os/linux/seccomp/single_user.h"
#include "protocol/guard.h"

/* Whether commands have numbers for no user and group but their own. */
bool ownership_lacks_ids(void);

/* For a chown to OVERFLOW_ID: gives the file the group of the one that the caller is reading, as cp, mv and sed mean
 * it. -1 with errno set. */
int ownership_copy_group(const struct request *request, int fd);
/* The caller could not give the file its ACL, without which only these mode bits are safe. */
void ownership_note_lost_acl(const struct notification *call, int fd, mode_t safe_mode);
/* Whether this thread has failed to give any file its group or ACL. */
bool ownership_has_losses(const struct notification *call);
/* What is safe of a mode that the caller gives the file. */
mode_t ownership_limit_mode(const struct notification *call, int fd, mode_t mode);

/* Before `file` is renamed over `old`: if the step has made it, gives it that one's group, owner and ACL. `is_own` is
 * for a file that Cordon has written, and that no command has chosen any of these for. Returns 0 or an errno. */
int ownership_pass_on(uint32_t slot, struct target *file, struct target *old, bool is_own);

/* Sends a request about a file, with the rest of its body and further descriptors. Otherwise as keeper_link_ask. */
int ownership_ask(uint32_t slot, enum guard_message_type type, struct target *file, const struct buffer *rest,
                  const int *fds, size_t fd_count, struct message *reply);
