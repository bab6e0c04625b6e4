/* For the front ends: what they need of long-lived sandboxes, their commands and their stages beyond cordon.h. */
#pragma once

#include "base/list.h"

#include <jansson.h>

/* Zeroed is cordon_sandbox_create. */
struct creation_options {
    const char *owner, *metadata; /* as for cordon_sandbox_create_for */
    uint64_t capacity;            /* unless 0, it is refused where this many sandboxes are live */
    /* These hear what the user should know, as it happens. */
    void (*notice)(const char *line);
    void (*copy_progress)(uint64_t done, uint64_t total);
};

cordon_sandbox *long_lived_create(const cordon_policy *policy, const struct creation_options *options,
                                  cordon_error *error);
/* Whether that failed for the capacity. */
bool long_lived_is_at_capacity(const cordon_error *error);

/* cordon_sandbox_open, for a handle whose notices are heard. */
cordon_sandbox *long_lived_open(const char *id_or_name, void (*notice)(const char *line), cordon_error *error);
/* The record of the long-lived sandbox with this id, without a word to its keeper. CORDON_ERROR_NOT_FOUND once it has
 * ended. */
json_t *long_lived_find_live(const char *id, cordon_error *error);
/* Refuses a prefix of an id that is too short to destroy a sandbox by. */
int long_lived_check_prefix(const char *id_or_name, cordon_error *error);
/* Returns a descriptor. Once that is closed the sandbox ends, even if this process was killed. */
int long_lived_tie_to_caller(cordon_sandbox *sandbox, cordon_error *error);

/* For a signal handler, while cordon_stage_commit runs. False if no commit has begun to write, so that the process may
 * simply end. Otherwise the commit fails and is undone, unless it is already swapping its files in. */
bool long_lived_interrupt_commit(void);

/* Waits on a descriptor from cordon_events_watch until cordon_events is worth calling again. */
int long_lived_await_events(int watch, cordon_error *error);

/* Sets "cwd" to a path that may be spelt as in a listing: see json_text. */
int long_lived_set_listed_cwd(cordon_command *command, const char *path, cordon_error *error);
/* Its denials, and the questions of --ask, are put into its stderr as they happen. */
void long_lived_tell_denials(cordon_command *command);
/* Appends a line for each part of a result's JSON that is worth telling, and none for a command that simply ran. */
void long_lived_summarize_result(const json_t *fields, struct strings *lines);
