/* Giving up identity and capabilities. Safe between clone and exec: these make the bare system calls, which the C
 * library would repeat in threads that such a child does not have. -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Also leaves every supplementary group. */
int become_user(uid_t uid, gid_t gid);
/* Lets the next program call become_user, and nothing else that takes a capability. */
int keep_right_to_change_user(void);
/* So that no exec can bring a capability back, even for uid 0. Needs CAP_SETPCAP. */
int empty_bounding_set(void);
int drop_capabilities(void);
/* `kept` has a bit for each. */
int keep_only_capabilities(uint64_t kept);
bool has_capabilities(void);
/* Whether one, such as CAP_SYS_ADMIN, is in effect. */
bool has_capability(int capability);
