/* The steps of making a plan, and what they share. Grants come first; then what must stay hidden or unchanged is
 * covered wherever a grant shows it. Each step looks at a fixed number of paths and walks no tree. */
#pragma once

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/host_lookup.h"
#include "plan/plan.h"
#include "plan/resolve.h"

struct survey {
    struct plan *plan;
    const cordon_policy *policy;
    char base[PATH_MAX];                              /* where the policy's relative paths start */
    char host_home[PATH_MAX];                         /* with its links resolved; "" for none */
    char account_home[PATH_MAX];                      /* as the account has it, where HOME says otherwise; or "" */
    char git_dir[PATH_MAX], git_common_dir[PATH_MAX]; /* "" outside a repository */
    /* Folders that an earlier sandbox may have written, so that a link in one proves nothing. */
    struct strings writable;
    struct strings linked; /* the sources of grants that were reached through a link in one of those */
};

int survey_workspace(struct survey *survey, cordon_error *error);
int survey_identity(struct survey *survey, cordon_error *error);
int survey_grants(struct survey *survey, cordon_error *error);
int survey_repository(struct survey *survey, cordon_error *error);
int survey_unprotected(struct survey *survey, cordon_error *error);
int survey_system(struct survey *survey, cordon_error *error);
int survey_ssh_config(struct survey *survey, cordon_error *error);
int survey_names(struct survey *survey, cordon_error *error);
int survey_devices(struct survey *survey, cordon_error *error);
int survey_toolchains(struct survey *survey, cordon_error *error);
int survey_secrets(struct survey *survey, cordon_error *error);
int survey_restrictions(struct survey *survey, cordon_error *error);
int survey_git_controls(struct survey *survey, cordon_error *error);
int survey_mount_points(struct survey *survey, cordon_error *error);
int survey_parents(struct survey *survey, cordon_error *error);
int survey_environment(struct survey *survey, cordon_error *error);
int survey_needs(struct survey *survey, cordon_error *error);

/* The first link on the way that an earlier sandbox could have planted to lead out of its folder, or NULL. */
const char *survey_planted_link(const struct survey *survey, const struct resolution *found);
/* The same, wherever it leads. */
const char *survey_writable_link(const struct survey *survey, const struct resolution *found);

/* See entry.as_caller. */
bool survey_reaches_as_caller(const struct survey *survey, const struct resolution *found, enum origin origin,
                              bool writable);

/* Shows the links that led to what was found. */
void show_links(struct survey *survey, const struct resolution *found, enum origin origin);
/* Shows it at its own path, with those links. */
void show_found(struct survey *survey, const struct resolution *found, enum origin origin, bool writable);
/* Shows `name` in `folder` read-only, if it exists and no planted link leads to it. Returns whether it did. */
bool show_if_present(struct survey *survey, const char *folder, const char *name, enum origin origin);
/* Puts a file with these contents where `path` leads. */
void show_generated(struct survey *survey, const char *path, const char *contents);
/* Whether the host's file at `real` is shown at that same path. */
bool survey_shows(const struct survey *survey, const char *real);

/* Whether a grant lets the command write at the host's `real`, at whatever path. */
bool survey_can_write(const struct survey *survey, const char *real);
/* Hides it wherever it is shown. */
void cover_hidden(struct survey *survey, const struct resolution *found, enum origin origin);
/* Makes it, and the links that lead to it, read-only and immovable wherever they could be written. */
void cover_protected(struct survey *survey, const struct resolution *found, enum origin origin, bool set_aside);
/* A default protection, which --unprotect lifts. */
void cover_by_default(struct survey *survey, const char *folder, const char *name, bool set_aside);
/* Binds the folders between a writable grant and `path` onto themselves. */
void cover_pin_parents(struct survey *survey, const char *path);
