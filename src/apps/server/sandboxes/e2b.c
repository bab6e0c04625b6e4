#include "apps/server/sandboxes/e2b.h"

#include "api/long_lived.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/attachments.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* E2B's default user stands for the sandbox's, whatever that is called. */
static bool names_other_user(const struct request *request)
{
    return request->user[0] && !text_equal(request->user, E2B_USER);
}

static bool starts_at_home(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/');
}

/* Another user's relative paths start from that user's home, which only the sandbox knows. */
const char *e2b_path(struct request *request, const char *path, char *out)
{
    if (!path || !path[0])
        return ".";
    if (!starts_at_home(path))
        return path;
    if (text_print(out, PATH_MAX, "%s%s", names_other_user(request) ? "." : E2B_HOME, path + 1))
        return out;
    error_set(&request->error, CORDON_ERROR_INVALID, "the path is too long");
    return NULL;
}

static int read_authorization(struct request *request, struct buffer *name)
{
    static const char scheme[] = "Basic ";
    const char *value = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!value)
        return 0;
    if (strncasecmp(value, scheme, strlen(scheme)) != 0 ||
        fields_decode_base64(value + strlen(scheme), name, NULL) < 0 || !name->size ||
        memchr(name->data, '\0', name->size))
        return fail(&request->error, CORDON_ERROR_INVALID, "the Authorization header must name a user, as Basic does");
    buffer_truncate(name, strcspn(name->data, ":"));
    return 0;
}

/* NULL unless the sandbox's template has set it. */
static const char *template_default(const struct request *request, const char *key)
{
    return json_member_text(json_object_get(request->record, "metadata"), key);
}

/* Only calls that start a command or touch files need it. The call itself fails for a sandbox that has ended. */
static int load_record(struct request *request)
{
    const char *route = request->route->pattern;
    cordon_error cause;
    if (request->record || !request->sandbox || !(text_after(route, "/files") || text_ends_with(route, "/Start")))
        return 0;
    request->record = long_lived_find_live(cordon_sandbox_id(request->sandbox), &cause);
    if (request->record || cause.code == CORDON_ERROR_NOT_FOUND)
        return 0;
    return refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server cannot read its records");
}

int e2b_user_choose(struct request *request)
{
    AUTO(buffer_free) struct buffer shown = { 0 };
    int status = load_record(request) < 0 ? request_failed(request) : read_authorization(request, &shown);
    const char *name = request_query(request, "username");
    name = name && name[0] ? name : shown.size ? shown.data : template_default(request, E2B_USER_KEY);
    if (status == 0 && !text_print(request->user, sizeof(request->user), "%s", name ? name : ""))
        return fail(&request->error, CORDON_ERROR_INVALID, "the user's name is too long");
    if (status < 0 || !request->sandbox)
        return status;
    return cordon_sandbox_set_user(request->sandbox, names_other_user(request) ? name : NULL,
                                   CORDON_USER_ANY_PATH | CORDON_USER_AT_HOME, &request->error);
}

int e2b_user_apply(struct request *request, cordon_command *command, const char *cwd)
{
    char path[PATH_MAX];
    cordon_error *error = &request->error;
    if (!cwd || !cwd[0])
        cwd = template_default(request, E2B_CWD_KEY);
    if (!names_other_user(request)) {
        if (!cwd || !cwd[0])
            return 0;
        return (cwd = e2b_path(request, cwd, path)) ? long_lived_set_listed_cwd(command, cwd, error) : -error->code;
    }
    cwd = cwd && cwd[0] ? cwd : "~";
    if (!text_print(path, sizeof(path), "%s%s", cwd[0] == '/' || starts_at_home(cwd) ? "" : "~/", cwd))
        return fail(error, CORDON_ERROR_INVALID, "the path is too long");
    int status = cordon_command_set(command, "user", request->user, error);
    return status < 0 ? status : long_lived_set_listed_cwd(command, path, error);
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

const char *e2b_state(const json_t *record)
{
    const char *state = json_member_text(record, "state");
    if (text_equal(state, "ready") || text_equal(state, "active"))
        return "running";
    return text_equal(state, "paused") ? "paused" : NULL;
}

const char *e2b_template_of(const json_t *record)
{
    const char *built = json_member_text(json_object_get(record, "metadata"), E2B_TEMPLATE_KEY);
    return built ? built : json_member_text(record, "profile");
}

/* Where its record has no limit, a sandbox has the whole machine. */
json_t *e2b_describe(const json_t *record)
{
    const json_t *limits = json_object_get(record, "limits");
    const char *profile = e2b_template_of(record);
    json_int_t memory_bytes = json_integer_value(json_object_get(limits, "memory_bytes"));
    json_int_t cpus = (json_integer_value(json_object_get(limits, "milli_cpus")) + 999) / 1000;
    json_int_t disk_bytes = json_integer_value(json_object_get(limits, "disk_bytes"));
    bool is_paused = text_equal(e2b_state(record), "paused");
    if (!memory_bytes)
        memory_bytes = (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return json_pack("{sO ss ss* ss sO sO ss so sI sI sI ss so sn sO?}", "sandboxID", json_object_get(record, "id"),
                     "templateID", profile ? profile : "", "alias", profile, "clientID", "cordon", "startedAt",
                     json_object_get(record, "created_at"), "endAt", json_object_get(record, "expires_at"), "state",
                     e2b_state(record), "metadata", callers_metadata(record), "cpuCount",
                     cpus ? cpus : (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "memoryMB", memory_bytes >> 20,
                     "diskSizeMB", disk_bytes >> 20, "envdVersion", ENVD_VERSION, "volumeMounts",
                     attachments_mounts(json_object_get(record, "metadata")), "pausedRetentionSeconds", "expiresAt",
                     is_paused ? json_object_get(record, "expires_at") : NULL);
}
