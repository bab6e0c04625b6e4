/* What Cordon lays over any image, whether a container, a pod or a virtual machine runs it. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

#define IMAGE_HOSTNAME "cordon"

/* Who commands run as. */
struct image_account {
    const char *user, *home;
    uid_t uid;
    gid_t gid;
    bool may_run_as_root; /* a rootless engine shows the caller as uid 0 */
};

/* The caller's home with its links resolved, since links cannot be made in the image's own folders. */
void image_system_home(const struct plan *plan, char out[PATH_MAX]);

/* These append a path and then its contents for each file: /etc/passwd and /etc/group, the account's line first. */
void image_system_add_accounts(struct strings *files, const struct image_account *account);
/* /etc/hosts and /etc/resolv.conf. */
void image_system_add_resolver(struct strings *files, const struct plan *plan);

/* The stated memory, CPUs and processes, or their defaults. */
struct limits image_system_limits(const struct plan *plan);
/* `env` is an image's list of NAME=VALUE. */
void image_system_adopt_env(const json_t *env, struct strings *adopted);
