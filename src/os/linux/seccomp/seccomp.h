/* The system call allow-lists, compiled at build time. The caller has set no_new_privs. */
#pragma once

#include "base/error.h"
#include "os/confinement.h"
#include "os/kernel.h"
#include "os/linux/seccomp/single_user.h"

/* Loads an enum filter. `close_unix_sockets` adds one that leaves only socket pairs. */
int seccomp_load(uint8_t filter, bool close_unix_sockets, cordon_error *error);
/* Loads FILTER_NAMESPACED for a user that need not be mapped yet. `reports_calls` adds reported_calls.h. */
int seccomp_load_single_user(const struct single_user *user, bool reports_calls, cordon_error *error);
/* Whether that has been done, for a user whose group is not OVERFLOW_ID. */
bool seccomp_has_single_user(void);
/* Whether it has been done with `reports_calls`. */
bool seccomp_reports_calls(void);
/* For processes that have no guest to judge their chmod: refuses every setuid or setgid mode, a folder's too. */
int seccomp_forbid_setid(cordon_error *error);
/* Evidence: makes a harmless call that the filter must refuse, and says whether it did. */
bool seccomp_seen_working(void);
/* Lays BPF_KEEPER over every thread, where the kernel can. */
void seccomp_confine_keeper(void);
