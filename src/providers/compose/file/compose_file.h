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

#include "base/json.h"
#include "providers/compose/file/source_file.h"

/* A failure is CORDON_ERROR_INVALID, and names the line and the key. */
json_t *compose_file_parse(const struct source_file *source, cordon_error *error);
