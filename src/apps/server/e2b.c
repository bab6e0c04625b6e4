#include "apps/server/e2b.h"

#include "apps/server/attachments.h"
#include "base/text.h"

#include <limits.h>
#include <unistd.h>

const char *e2b_path(const char *path, char *out, cordon_error *error)
{
    if (!path || !path[0])
        return ".";
    if (path[0] != '~' || (path[1] && path[1] != '/'))
        return path;
    if (text_print(out, PATH_MAX, E2B_HOME "%s", path + 1))
        return out;
    error_set(error, CORDON_ERROR_INVALID, "the path is too long");
    return NULL;
}

/* Without what the server notes there. */
static json_t *callers_metadata(const json_t *record)
{
    const char *key;
    json_t *value;
    json_t *metadata = json_object();
    json_object_foreach (json_object_get(record, "metadata"), key, value)
        if (!text_after(key, "cordon."))
            json_object_set(metadata, key, value);
    return metadata;
}

/* Where its record has no limit, a sandbox has the whole machine. */
json_t *e2b_describe(const json_t *record)
{
    const json_t *limits = json_object_get(record, "limits");
    const char *profile = json_member_text(record, "profile");
    json_int_t memory_bytes = json_integer_value(json_object_get(limits, "memory_bytes"));
    json_int_t cpus = (json_integer_value(json_object_get(limits, "milli_cpus")) + 999) / 1000;
    json_int_t disk_bytes = json_integer_value(json_object_get(limits, "disk_bytes"));
    if (!memory_bytes)
        memory_bytes = (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return json_pack("{sO ss ss* ss sO sO ss so sI sI sI ss so}", "sandboxID", json_object_get(record, "id"),
                     "templateID", profile ? profile : "", "alias", profile, "clientID", "cordon", "startedAt",
                     json_object_get(record, "created_at"), "endAt", json_object_get(record, "expires_at"), "state",
                     "running", "metadata", callers_metadata(record), "cpuCount",
                     cpus ? cpus : (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "memoryMB", memory_bytes >> 20,
                     "diskSizeMB", disk_bytes >> 20, "envdVersion", ENVD_VERSION, "volumeMounts",
                     attachments_mounts(json_object_get(record, "metadata")));
}
