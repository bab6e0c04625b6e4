#include "apps/server/sandboxes/redact.h"

#include "base/scope.h"

/* Lists of what is kept, so that a field which is added later stays hidden until somebody has thought about it. */
static json_t *keep_only(json_t *object, const char *const *names, size_t count)
{
    const struct strings kept = { .items = (char **)names, .count = count };
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, name, value) {
        if (!strings_contain(&kept, name))
            json_object_del(object, name);
    }
    return object;
}

json_t *redact_policy(json_t *policy)
{
    static const char *const kept[] = {
        "mode",   "tier",       "provider",           "image",        "stage",
        "net",    "allow_host", "deny_host",          "memory",       "cpus",
        "pids",   "open_files", "cpu_time",           "timeout",      "max_output",
        "energy", "disk",       "best_effort_limits", "private_root", "best_effort_root"
    };
    return keep_only(policy, kept, COUNT_OF(kept));
}

json_t *redact_record(json_t *record)
{
    static const char *const kept[] = {
        "schema_version", "id",
        "name",           "state",
        "profile",        "profile_version",
        "host",           "actor",
        "tier",           "provider",
        "created_at",     "expires_at",
        "ended_at",       "idle_ttl_ms",
        "ttl_left_ms",    "auto_pause",
        "auto_paused",    "end_reason",
        "cause",          "staged",
        "reachable",      "owner",
        "metadata",       "running_execs",
        "cpu_ms",         "peak_memory_bytes",
        "limits",         "enforcement",
        "policy",         "network_changes",
        "network_filter", "network_questions",
    };
    redact_policy(json_object_get(record, "policy"));
    return keep_only(record, kept, COUNT_OF(kept));
}

json_t *redact_snapshot(json_t *report)
{
    static const char *const kept[] = { "schema_version", "id",          "name",          "sandbox",
                                        "owner",          "profile",     "provider",      "created_at",
                                        "size_bytes",     "added_bytes", "has_processes", "error" };
    return keep_only(report, kept, COUNT_OF(kept));
}

json_t *redact_result(json_t *result)
{
    json_object_del(result, "notices");
    /* The cause may name the state folder. */
    json_object_set_new(json_object_get(result, "cannot_undo"), "message",
                        json_string("some changes cannot be undone"));
    redact_policy(json_object_get(result, "grants"));
    return result;
}
