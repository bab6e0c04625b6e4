/* For `cordon run` and `cordon exec`: this process stands in for a command, as if that ran outside any sandbox. The
 * command gets its stdio, terminal, signals and job control. Unlike cordon.h this takes over the whole process. */
#pragma once

#include "base/json.h"

/* The status of a refusal or a failure of Cordon's own. */
enum { EXIT_REFUSED = 125 };

struct foreground {
    const cordon_policy *policy; /* for a fresh sandbox; or NULL, with `sandbox` */
    const char *sandbox;         /* the id or name of a long-lived one */
    const char *result_path;     /* or NULL. A policy names its own. */
    void (*notice)(const char *line);
    void (*copy_progress)(uint64_t done, uint64_t total); /* optional */
    json_t **result_fields;                               /* optional: gets a reference to the result's */
};

/* Passes on the descriptors that the policy keeps, and those that the command's arguments name, as the shell's <(...)
 * does. Call it before opening anything, since a new file could take the number of a descriptor that is not open. */
int foreground_pass_descriptors(const struct foreground *foreground, cordon_command *command, cordon_error *error);

/* Runs the command, tells what the user should know of the result, writes that, and returns the exit status. A failure
 * to start is reported in the same way. */
int foreground_run(const struct foreground *foreground, cordon_command *command);

/* Writes the result and the receipt for a command that was refused before it could be made. `label` and `receipt_path`
 * may be NULL. */
void foreground_report_refusal(const struct foreground *foreground, const struct strings *argv, const char *label,
                               const char *receipt_path, const cordon_error *cause);
