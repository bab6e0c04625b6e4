/* A plan is a policy, a deployment config and this host's files, resolved into exactly what is to be built. It is made
 * in one process, with the caller's rights. Making it creates nothing, and runs nothing but the tools that
 * --allow-registry asks for their defaults (registries/tool_query.h).
 *
 * steps/plan_make.c lists the steps in their order. They, and git/ and toolchains/ beneath them, change the plan
 * through the operations in this folder: show.h adds the host's files to the view, and cover.h hides or protects them.
 */
#pragma once

#include "base/json.h"
#include "plan/devices.h"
#include "plan/environment.h"
#include "plan/private_root.h"
#include "plan/secrets/secret_list.h"
#include "plan/socket_grants.h"
#include "plan/view.h"
#include "policy/capability.h"
#include "policy/config.h"
#include "policy/isolation.h"
#include "protocol/guard.h"

enum { PLAN_MAX_RULES = 4096 };

#define DEFAULT_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Go alone keeps its downloads in a folder of the home that has no dot. */
#define HOME_GO_FOLDER "go"
#define HOME_GO_CACHE HOME_GO_FOLDER "/pkg"

/* A path that the command must not change, whether or not it exists. */
struct guarded_path {
    char *path;
    /* Something on the host runs or trusts it, and it is safe to move away should the command create it. */
    bool set_aside;
    bool existed, unreachable;
    dev_t device;
    ino_t inode;
    struct timespec changed;
    char *link_text; /* if it is a link */
};

struct plan {
    cordon_policy *policy; /* a copy */
    const char *boot_id;   /* from the supervisor: a line to show in the kernel's place, where that can be; or NULL */
    struct config config;
    struct isolation isolation;
    bool one_shot;
    struct snapshot *restored; /* what the sandbox starts from, which a supervisor lends; or NULL */
    char id[16];               /* which its stage shares; a supervisor sets it, or else the keeper after the launch */

    capability_set required; /* a provider that lacks one of these cannot enforce the plan */
    capability_set wanted;   /* these and the best-effort ones; the result names any that were missing */

    uid_t uid;
    gid_t gid;
    uid_t inner_uid; /* the same, but for root under --nested, and for a stated home in a private root */
    gid_t inner_gid;
    char *user;
    char *home;
    char *workspace;         /* with its links resolved */
    bool workspace_is_empty; /* private, with nothing of the host's behind it */
    char *repository;        /* git's folder, where that lies outside the workspace; or NULL */
    char *cwd;
    struct strings env;        /* the defaults, for a root that is the host's */
    struct strings stated_env; /* from the policy, which wins */

    struct secret_list secrets;
    bool keeps_resolver;         /* the host's settings for look-ups stay, so there can be no gate later */
    json_t *registries;          /* the hosts that --allow-registry opened, as `explain` lists them; or NULL */
    struct strings registry_env; /* those of `env` that name package registries, and hold on another host too */

    struct devices devices;
    struct socket_grants sockets;
    struct view view;
    struct private_root root;
    struct strings folders_to_make; /* Cordon's own, which must exist in order to be covered */
    struct strings missing_grants;  /* folders of --write that the keeper is to make */
    struct strings folders_made;    /* for those, parents first */
    bool leaves_out_caches;         /* the view lacks those of --caches, since the provider cannot show them */
    struct guarded_path *guarded;
    size_t guarded_count;
    struct strings unprotected; /* the host's paths that --unprotect means */

    /* What is denied or protected, by its names inside and whether it exists or not. It has no areas, and nothing of
     * git's, which the guard knows. */
    struct guard_setup rules;
    bool needs_broker; /* the view lacks the mounts that only a sandbox without one needs */
    bool held_by_name; /* a broker holds the rules, and so every one of `guarded` */

    struct strings notices; /* to be shown to the user */
};

/* A NULL policy is the default one. Defined with the steps. */
struct plan *plan_make(const cordon_policy *policy, bool one_shot, cordon_error *error);
/* The same, but quicker where the sandbox is likely to have a broker: it may set `needs_broker`. */
struct plan *plan_make_for_broker(const cordon_policy *policy, bool one_shot, cordon_error *error);
/* Makes the view anew, so that it needs no broker. */
int plan_use_mounts(struct plan *plan, cordon_error *error);
/* The same, once the host's files have been changed. */
int plan_remake_view(struct plan *plan, cordon_error *error);
/* The same, without the caches and the variables that name them. */
int plan_leave_out_caches(struct plan *plan, cordon_error *error);
/* The same, without a private root, for the reason given. */
int plan_leave_out_root(struct plan *plan, const char *gap, cordon_error *error);
void plan_free(struct plan *plan);

/* Whether any rule opens a way through the gate. */
bool plan_has_gate(const struct plan *plan);
/* Whether it has none, but `cordon allow` may give it one. */
bool plan_may_gain_gate(const struct plan *plan);

/* Whether --nested keeps the writes to each of the host's folders in a stage, to be committed when the sandbox ends. */
bool plan_defers_writes(const struct plan *plan);

/* The effective policy: what was stated, with the defaults filled in and without the values of variables. */
json_t *plan_policy_json(const struct plan *plan);
