/* A plan that is being made, with what its steps have learnt of the host, and the questions that they ask of it. */
#pragma once

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/host_lookup.h"
#include "plan/plan.h"
#include "plan/resolve.h"

struct planner {
    struct plan *plan;
    const cordon_policy *policy;
    char base[PATH_MAX];                              /* where the policy's relative paths start */
    char host_home[PATH_MAX];                         /* with its links resolved; "" for none */
    char account_home[PATH_MAX];                      /* as the account has it, where HOME says otherwise; or "" */
    char git_dir[PATH_MAX], git_common_dir[PATH_MAX]; /* "" outside a repository */
    /* Folders that an earlier sandbox may have written, so that a link in one proves nothing. */
    struct strings writable;
    struct strings linked; /* the sources of grants that were reached through a link in one of those */
    bool has_secret_file;  /* a rule denies a credential store that is one file, and exists */
};

typedef int planner_step(struct planner *planner, cordon_error *error);

/* The first link on the way that an earlier sandbox could have planted to lead out of its folder, or NULL. */
const char *planner_planted_link(const struct planner *planner, const struct resolution *found);
/* The same, wherever it leads. */
const char *planner_writable_link(const struct planner *planner, const struct resolution *found);

/* Whether the host's `real` is in a folder that an earlier sandbox may have written. */
bool planner_may_be_tampered(const struct planner *planner, const char *real);

/* Whether the host's file at `real` is shown at that same path. */
bool planner_shows(const struct planner *planner, const char *real);
/* Appends the paths inside at which the host's `real` appears: its own, and beneath any --mount. */
void planner_find_visible(const struct planner *planner, const char *real, bool writable_only, struct strings *paths);
/* Whether a grant lets the command write at the host's `real`, at whatever path. */
bool planner_can_write(const struct planner *planner, const char *real);
/* The first grant at or beneath the host's `real`, or NULL. */
const struct entry *planner_grant_within(const struct planner *planner, const char *real, bool writable_only);
/* Whether the host's `real` is within a grant, read-only or not. */
bool planner_grant_contains(const struct planner *planner, const char *real);

/* What follows the host's home in `path`; NULL if it is not within, or there is no home. */
const char *planner_name_in_home(const struct planner *planner, const char *path);
