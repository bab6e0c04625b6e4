/* A Compose file, which is untrusted, as a checked stack. Only known keys with harmless values pass, and Compose is
 * later given a file made from this result, never the original. Nothing here touches the host.
 *
 * The stack has "main" (the name of the sandbox's own service), "notices" and "services", in the file's order. Each
 * service has what its file stated of:
 *
 *   "image"; "build": "context", "dockerfile", "target", "args" (an object)
 *   "entrypoint", "command": lists of words
 *   "environment": an object; "env_files": each "path" and "required"
 *   "user", "working_dir", "hostname"; "read_only", "init", "tty", "stdin_open"
 *   "healthcheck": "test", "retries", and "interval", "timeout" and "start_period" in milliseconds
 *   "depends_on": from a service to "service_started", "service_healthy" or "service_completed_successfully"
 *   "mounts": each "kind" ("bind", "volume" or "private"), "target", "writable" and "line"; a bind has its "path" as it
 *       was written, a volume its "name" and "nocopy", a private folder its "options"
 *   "networks": from a network to the service's further names there; empty for no network
 *   "capabilities", "ulimits", "shm_bytes", "memory_bytes", "milli_cpus", "pids"
 *   "completes": another service waits for its end */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum {
    STACK_MAX_SERVICES = 32,
    STACK_MAX_NETWORKS = 8,
    STACK_MAX_MOUNTS = 64, /* of one service */
    STACK_MAX_ENV_FILES = 16,
    STACK_MAX_VARIABLES = 1024,   /* in one file of them */
    STACK_MAX_REFERENCES = 16384, /* to variables, in one file */
    STACK_MAX_NESTING = 16,       /* of ${A:-${B}} */
};

struct stack_source {
    const char *name; /* for messages */
    const void *bytes;
    size_t size;
    const struct strings *variables; /* NAME=VALUE, all that ${NAME} may read; or NULL */
    const char *main;                /* the service that was asked for, or NULL */
};

/* Pure. A failure is CORDON_ERROR_INVALID, and names the line and the key. */
json_t *stack_parse(const struct stack_source *source, cordon_error *error);

/* Pure. Assigns the variables of a .env file in `assigned`. Its values may use `variables`, and its earlier lines. */
int env_file_parse(const struct stack_source *source, struct strings *assigned, cordon_error *error);

/* Pure. Appends a Dockerfile with `instruction` after each FROM that is sure to be one. */
void dockerfile_mark_stages(const struct stack_source *source, const char *instruction, struct buffer *out);
/* Pure. Refuses a Dockerfile in which an ADD may name a URL, which the engine would fetch over the host's network. */
int dockerfile_check_offline(const struct stack_source *source, cordon_error *error);
