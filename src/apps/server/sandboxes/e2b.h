/* What the handlers of E2B's protocol share. */
#pragma once

#include "apps/server/core/request.h"

/* Clients switch features on by this, and the newest ask for no later one. */
#define ENVD_VERSION "0.6.4"
#define E2B_HOME "/home/user"
#define E2B_USER "user"

/* In the metadata of a sandbox from a built template: its name, and what a request gets that names none itself. */
#define E2B_TEMPLATE_KEY "cordon.template"
#define E2B_USER_KEY "cordon.user"
#define E2B_CWD_KEY "cordon.cwd"

/* Expands a leading "~" into `out`, which has PATH_MAX bytes. NULL if that is too long. */
const char *e2b_path(struct request *request, const char *path, char *out);
/* Sets `request->user`, from Basic authorization or the parameter "username", and has the file operations follow it. As
 * in E2B they reach any path, and the user only owns what they make. */
int e2b_user_choose(struct request *request);
/* Gives a command that user and its working directory. `cwd` is as the client gave it, or NULL. */
int e2b_user_apply(struct request *request, cordon_command *command, const char *cwd);
/* What E2B says of a file, from what cordon_sandbox_stat says. */
json_t *e2b_entry(const json_t *info);
/* "running", "paused", or NULL for a sandbox that is neither. */
const char *e2b_state(const json_t *record);
/* The built template's name, or else the profile's. May be NULL. */
const char *e2b_template_of(const json_t *record);
/* What E2B says of such a sandbox, from what cordon_sandbox_inspect says. */
json_t *e2b_describe(const json_t *record);
