#include "apps/server/routes.h"

#include "apps/server/core/handlers.h"

#include <string.h>
#include <strings.h>

#define SANDBOX "/v1/sandboxes/*"
#define VOLUME "/volumecontent/*/"
#define VOLUME_WRITE_QUERY "path uid gid mode force "
#define ENVD_FILE_QUERY "path username signature signature_expiration "
#define PROCESS "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"
#define E2B_LIST_QUERY "metadata state template startedAfter order limit nextToken "

static const struct route routes[] = {
    { "GET", "/healthz", DIALECT_PUBLIC, .handle = serve_health },
    { "GET", "/metrics", DIALECT_NATIVE, .handle = serve_metrics },
    { "GET", "/v1/capabilities", DIALECT_NATIVE, .handle = v1_capabilities },
    { "GET", "/v1/profiles", DIALECT_NATIVE, .handle = v1_profiles },
    { "GET", "/v1/events", DIALECT_NATIVE, .handle = v1_events, "after follow " },
    { "GET", "/v1/receipts/key", DIALECT_NATIVE, .handle = v1_key },
    { "POST", "/v1/receipts/verify", DIALECT_NATIVE, .handle = v1_verify },
    { "POST", "/v1/sandboxes", DIALECT_NATIVE, .handle = v1_create },
    { "GET", "/v1/sandboxes", DIALECT_NATIVE, .handle = v1_list, "limit after all state metadata " },
    { "GET", SANDBOX, DIALECT_NATIVE, .handle = v1_get },
    { "DELETE", SANDBOX, DIALECT_NATIVE, .handle = v1_destroy },
    { "POST", SANDBOX "/extend", DIALECT_NATIVE, .handle = v1_extend },
    { "POST", SANDBOX "/pause", DIALECT_NATIVE, .handle = v1_pause },
    { "POST", SANDBOX "/resume", DIALECT_NATIVE, .handle = v1_resume },
    { "GET", SANDBOX "/events", DIALECT_NATIVE, .handle = v1_events, "after follow " },
    { "POST", SANDBOX "/execs", DIALECT_NATIVE, .handle = v1_exec },
    { "GET", SANDBOX "/execs", DIALECT_NATIVE, .handle = v1_list_execs },
    { "DELETE", SANDBOX "/execs/*", DIALECT_NATIVE, .handle = v1_kill },
    { "GET", SANDBOX "/execs/*/logs", DIALECT_NATIVE, .handle = v1_logs, "follow " },
    { "POST", SANDBOX "/execs/*/input", DIALECT_NATIVE, .handle = v1_input },
    { "POST", SANDBOX "/execs/*/signal", DIALECT_NATIVE, .handle = v1_signal },
    { "POST", SANDBOX "/execs/*/resize", DIALECT_NATIVE, .handle = v1_resize },
    { "GET", SANDBOX "/files", DIALECT_NATIVE, .handle = v1_download, "path user " },
    { "PUT", SANDBOX "/files", DIALECT_NATIVE, .handle = v1_upload, "path mode user ", v1_prepare_upload },
    { "DELETE", SANDBOX "/files", DIALECT_NATIVE, .handle = v1_remove, "path recursive user " },
    { "GET", SANDBOX "/files/info", DIALECT_NATIVE, .handle = v1_stat, "path user " },
    { "POST", SANDBOX "/files/move", DIALECT_NATIVE, .handle = v1_move, "user " },
    { "GET", SANDBOX "/folders", DIALECT_NATIVE, .handle = v1_list_folder, "path user " },
    { "PUT", SANDBOX "/folders", DIALECT_NATIVE, .handle = v1_make_folder, "path mode user " },
    { "GET", SANDBOX "/changes", DIALECT_NATIVE, .handle = v1_changes },
    { "DELETE", SANDBOX "/changes", DIALECT_NATIVE, .handle = v1_discard },
    { "GET", SANDBOX "/changes/diff", DIALECT_NATIVE, .handle = v1_diff },
    { "POST", SANDBOX "/changes/commit", DIALECT_NATIVE, .handle = v1_commit },
    { "POST", SANDBOX "/fork", DIALECT_NATIVE, .handle = v1_fork },
    { "POST", SANDBOX "/snapshots", DIALECT_NATIVE, .handle = v1_take_snapshot },
    { "GET", "/v1/snapshots", DIALECT_NATIVE, .handle = v1_list_snapshots, "sandbox " },
    { "GET", "/v1/snapshots/*", DIALECT_NATIVE, .handle = v1_get_snapshot },
    { "DELETE", "/v1/snapshots/*", DIALECT_NATIVE, .handle = v1_remove_snapshot },

    { "POST", "/sandboxes", DIALECT_E2B, .handle = e2b_create },
    { "POST", "/v2/sandboxes", DIALECT_E2B, .handle = e2b_create_v2 },
    { "GET", "/sandboxes", DIALECT_E2B, .handle = e2b_list, E2B_LIST_QUERY },
    { "GET", "/v2/sandboxes", DIALECT_E2B, .handle = e2b_list, E2B_LIST_QUERY },
    { "GET", "/sandboxes/*", DIALECT_E2B, .handle = e2b_get },
    { "DELETE", "/sandboxes/*", DIALECT_E2B, .handle = e2b_kill },
    { "POST", "/sandboxes/*/connect", DIALECT_E2B, .handle = e2b_connect },
    { "POST", "/v2/sandboxes/*/connect", DIALECT_E2B, .handle = e2b_connect },
    { "POST", "/sandboxes/*/pause", DIALECT_E2B, .handle = e2b_pause },
    { "POST", "/sandboxes/*/resume", DIALECT_E2B, .handle = e2b_resume },
    { "GET", "/sandboxes/*/metrics", DIALECT_E2B, .handle = e2b_metrics, "start end " },
    { "PUT", "/sandboxes/*/network", DIALECT_E2B, .handle = e2b_update_network },
    { "POST", "/sandboxes/*/timeout", DIALECT_E2B, .handle = e2b_set_timeout },
    { "POST", "/sandboxes/*/fork", DIALECT_E2B, .handle = e2b_fork },
    { "POST", "/sandboxes/*/snapshots", DIALECT_E2B, .handle = e2b_take_snapshot },
    { "GET", "/snapshots", DIALECT_E2B, .handle = e2b_list_snapshots, "sandboxID name limit nextToken " },

    { "POST", "/v3/templates", DIALECT_E2B, .handle = e2b_request_build },
    { "GET", "/templates", DIALECT_E2B, .handle = e2b_list_templates, "limit nextToken " },
    { "GET", "/v2/templates", DIALECT_E2B, .handle = e2b_list_templates, "limit nextToken " },
    { "GET", "/v2/templates/*", DIALECT_E2B, .handle = e2b_get_template },
    { "POST", "/v2/templates/*/builds/*", DIALECT_E2B, .handle = e2b_start_build },
    { "GET", "/templates/aliases/*", DIALECT_E2B, .handle = e2b_find_alias },
    { "POST", "/templates/tags", DIALECT_E2B, .handle = e2b_assign_tags },
    { "DELETE", "/templates/tags", DIALECT_E2B, .handle = e2b_remove_tags },
    { "DELETE", "/templates/*", DIALECT_E2B, .handle = e2b_delete_template },
    { "GET", "/templates/*/tags", DIALECT_E2B, .handle = e2b_list_tags },
    { "GET", "/templates/*/builds", DIALECT_E2B, .handle = e2b_list_builds, "limit nextToken statuses tags " },
    { "GET", "/templates/*/builds/*/status", DIALECT_E2B, .handle = e2b_build_status, "logsOffset limit level " },
    { "GET", "/templates/*/files/*", DIALECT_E2B, .handle = e2b_upload_link },
    { "PUT", "/template-uploads/*", DIALECT_PUBLIC, .handle = e2b_template_upload, "expires signature ",
      e2b_prepare_template_upload },

    { "POST", "/secrets", DIALECT_E2B, .handle = e2b_create_secret },
    { "GET", "/secrets", DIALECT_E2B, .handle = e2b_list_secrets, "limit nextToken " },
    { "GET", "/secrets/*", DIALECT_E2B, .handle = e2b_get_secret },
    { "POST", "/secrets/*", DIALECT_E2B, .handle = e2b_update_secret },
    { "DELETE", "/secrets/*", DIALECT_E2B, .handle = e2b_delete_secret },

    { "POST", "/volumes", DIALECT_E2B, .handle = e2b_create_volume },
    { "GET", "/volumes", DIALECT_E2B, .handle = e2b_list_volumes },
    { "GET", "/volumes/*", DIALECT_E2B, .handle = e2b_get_volume },
    { "DELETE", "/volumes/*", DIALECT_E2B, .handle = e2b_delete_volume },
    { "GET", VOLUME "path", DIALECT_VOLUME, .handle = volume_stat, "path " },
    { "PATCH", VOLUME "path", DIALECT_VOLUME, .handle = volume_update, "path " },
    { "DELETE", VOLUME "path", DIALECT_VOLUME, .handle = volume_remove, "path " },
    { "GET", VOLUME "dir", DIALECT_VOLUME, .handle = volume_list, "path depth " },
    { "POST", VOLUME "dir", DIALECT_VOLUME, .handle = volume_make_folder, VOLUME_WRITE_QUERY },
    { "GET", VOLUME "file", DIALECT_VOLUME, .handle = volume_download, "path " },
    { "PUT", VOLUME "file", DIALECT_VOLUME, .handle = volume_upload, VOLUME_WRITE_QUERY, volume_prepare_upload },

    { "GET", "/health", DIALECT_ENVD, .handle = envd_health },
    { "GET", "/files", DIALECT_ENVD, .handle = envd_download, ENVD_FILE_QUERY },
    { "POST", "/files", DIALECT_ENVD, .handle = envd_upload, ENVD_FILE_QUERY, envd_prepare_upload },
    { "POST", PROCESS "Start", DIALECT_CONNECT_STREAM, .handle = envd_start },
    { "POST", PROCESS "Connect", DIALECT_CONNECT_STREAM, .handle = envd_connect },
    { "POST", PROCESS "List", DIALECT_CONNECT, .handle = envd_list },
    { "POST", PROCESS "SendInput", DIALECT_CONNECT, .handle = envd_send_input },
    { "POST", PROCESS "StreamInput", DIALECT_CONNECT_STREAM, .handle = envd_end_input, .feed = envd_take_input },
    { "POST", PROCESS "CloseStdin", DIALECT_CONNECT, .handle = envd_close_stdin },
    { "POST", PROCESS "SendSignal", DIALECT_CONNECT, .handle = envd_send_signal },
    { "POST", PROCESS "Update", DIALECT_CONNECT, .handle = envd_update },
    { "POST", FILESYSTEM "Stat", DIALECT_CONNECT, .handle = envd_stat },
    { "POST", FILESYSTEM "MakeDir", DIALECT_CONNECT, .handle = envd_make_dir },
    { "POST", FILESYSTEM "Move", DIALECT_CONNECT, .handle = envd_move },
    { "POST", FILESYSTEM "ListDir", DIALECT_CONNECT, .handle = envd_list_dir },
    { "POST", FILESYSTEM "Remove", DIALECT_CONNECT, .handle = envd_remove },
    { "POST", FILESYSTEM "WatchDir", DIALECT_CONNECT_STREAM, .handle = envd_watch_dir },
    { "POST", FILESYSTEM "CreateWatcher", DIALECT_CONNECT, .handle = envd_create_watcher },
    { "POST", FILESYSTEM "GetWatcherEvents", DIALECT_CONNECT, .handle = envd_get_watcher_events },
    { "POST", FILESYSTEM "RemoveWatcher", DIALECT_CONNECT, .handle = envd_remove_watcher },
};

/* The rest of E2B's. A 404 would not do: clients take it to mean that the sandbox has gone. */
static const struct {
    const char *prefix;
    enum dialect dialect;
} uncovered[] = {
    { "/sandboxes/", DIALECT_E2B }, { "/v2/", DIALECT_E2B },      { "/v3/", DIALECT_E2B },
    { "/templates", DIALECT_E2B },  { PROCESS, DIALECT_CONNECT }, { FILESYSTEM, DIALECT_CONNECT },
};

static bool matches(struct request *request, const char *pattern, const char *path)
{
    size_t count = 0;
    memset(request->parameters, 0, sizeof(request->parameters));
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '*')
            text_print(request->parameters[count++], PARAMETER_SIZE, "%.*s", (int)length, path);
        path += length;
    }
    return !*path;
}

/* An escape must not turn one route into another, such as a command's removal into its sandbox's. Only E2B has names
 * with a '/'. */
static bool changed_by_decoding(const struct request *request, const char *path)
{
    for (const char *at = request->raw_target; *at && *at != '?'; at++)
        if (text_after(at, "%00") || (text_after(path, "/v1/") && strncasecmp(at, "%2f", 3) == 0))
            return true;
    return false;
}

int routes_find(struct request *request, const char *method, const char *path)
{
    request->dialect = DIALECT_NATIVE;
    if (changed_by_decoding(request, path))
        return fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no route with an escaped NUL or '/' in it");
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!matches(request, route->pattern, path))
            continue;
        size_t length = strlen(request->allowed_methods);
        text_print(request->allowed_methods + length, sizeof(request->allowed_methods) - length, "%s%s",
                   length ? ", " : "", route->method);
        request->dialect = route->dialect;
        if (text_equal(method, route->method)) {
            request->route = route;
            return 0;
        }
    }
    if (request->allowed_methods[0])
        return refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "%.200s does not take the method %.20s", path, method);
    for (size_t i = 0; i < COUNT_OF(uncovered); i++)
        if (text_after(path, uncovered[i].prefix)) {
            request->dialect = uncovered[i].dialect;
            return refuse(request, MHD_HTTP_NOT_IMPLEMENTED, "Cordon does not cover E2B's %.20s %.200s", method, path);
        }
    return fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no route %.200s", path);
}
