/* A profile as it is written: a named, versioned recipe of policy keys, inputs and commands. For putting one to use,
 * see policy/profile_use.h. */
#pragma once

#include "policy/document.h"
#include "policy/fields.h"

#define INPUT_VARIABLE_PREFIX "CORDON_INPUT_"

enum { PROFILE_MAX_INPUTS = 64, PROFILE_MAX_COMMANDS = 64, PROFILE_MAX_OUTPUTS = 256 };

enum input_type { INPUT_STRING, INPUT_INTEGER, INPUT_BOOLEAN, INPUT_CHOICE, INPUT_PATH };
extern const char *const input_type_names[];

struct profile_input {
    const char *name, *description;
    char *variable; /* INPUT_VARIABLE_PREFIX and the name in capitals */
    enum input_type type;
    bool required;
    const char *default_value; /* or NULL */
    struct strings choices;
};

/* Argument vectors. One that was written as shell text is "/bin/sh", "-ec" and that text. */
struct profile_commands {
    struct strings *items;
    size_t count;
    uint64_t timeout_ms; /* for each command; for the readiness check, for all its tries together */
};

/* 0 stands for "not stated". */
struct profile_ttl {
    uint64_t default_ms, max_ms, idle_ms;
};

/* Its `const char *` point into its document. */
struct profile {
    const char *id, *version, *description;
    char *path; /* NULL for a built-in one */

    const char *program;      /* the one that it is for, or NULL */
    struct strings arguments; /* which that gets before the caller's */

    struct profile_input *inputs;
    size_t input_count;
    struct profile_commands setup, teardown;
    struct profile_commands readiness; /* at most one, to be tried until it exits with 0 */
    uint64_t readiness_interval_ms;
    struct strings outputs; /* relative to the workspace, with no ".." */
    struct profile_ttl ttl;
    struct strings prefer, fallback; /* placement */
    bool registers;                  /* with the State Hub, once the sandbox is ready */

    struct buffer source;
    struct document document;
};

/* Checks all of it, the policy keys too. `path` is NULL for a built-in one. */
int profile_parse(const char *path, const void *bytes, size_t size, struct profile **profile, cordon_error *error);
int profile_load(const char *path, struct profile **profile, cordon_error *error);
void profile_free(struct profile *profile);

static inline void profile_release(struct profile **profile)
{
    profile_free(*profile);
}
#define AUTO_PROFILE __attribute__((cleanup(profile_release)))

/* Lays the profile's policy keys beneath what the policy has from files and its caller. */
int profile_apply(const struct profile *profile, cordon_policy *policy, cordon_error *error);

/* Checks `text` against the input's type, and gives it in the form that commands get. */
int input_check(const struct profile_input *input, const char *text, const char **value, cordon_error *error);

/* Not absolute, with no ".." and no "~". */
bool path_stays_inside(const char *path);
