/* Watching a folder: as a stream, or by polling, as E2B's synchronous Python client does. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/envd/watcher_table.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"

#include <limits.h>

/* Sets request->file. A network mount needs no leave: what the sandbox itself changes there is seen. */
static int open_watch(struct request *request)
{
    static const struct field fields[] = {
        { "path", .type = FIELD_TEXT },
        { "recursive", .type = FIELD_SWITCH },
        { "includeEntry", .type = FIELD_SWITCH },
        { "allowNetworkMounts", .type = FIELD_SWITCH },
        { 0 },
    };
    char expanded[PATH_MAX];
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    const char *path = e2b_path(request, json_member_text(request->body, "path"), expanded);
    unsigned flags = (fields_is_on(request->body, "recursive") ? CORDON_FILE_RECURSIVE : 0) |
                     (fields_is_on(request->body, "includeEntry") ? CORDON_FILE_ENTRIES : 0);
    request->file = path ? cordon_sandbox_watch(request->sandbox, path, flags, &request->error) : NULL;
    return request->file ? 0 : request_failed(request);
}

static json_t *change_json(const json_t *event, cordon_error *error)
{
    static const char *const types[][2] = {
        { "create", "EVENT_TYPE_CREATE" }, { "write", "EVENT_TYPE_WRITE" }, { "remove", "EVENT_TYPE_REMOVE" },
        { "rename", "EVENT_TYPE_RENAME" }, { "chmod", "EVENT_TYPE_CHMOD" },
    };
    const json_t *info = json_object_get(event, "entry");
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(json_member_text(event, "type"), types[i][0]))
            return json_pack("{sO ss so*}", "name", json_object_get(event, "path"), "type", types[i][1], "entry",
                             info ? e2b_entry(info) : NULL);
    error_set(error, CORDON_ERROR_LIMIT, "changes came faster than they were read, and some were lost");
    return NULL;
}

static int produce_change(struct request *request)
{
    AUTO_JSON json_t *event = request_parse(request, cordon_file_event(request->file, &request->error));
    json_t *change = event ? change_json(event, &request->error) : NULL;
    return reply_emit(request, change ? json_pack("{so}", "filesystem", change) : NULL);
}

int envd_watch_dir(struct request *request)
{
    if (open_watch(request) < 0 || reply_emit(request, json_pack("{s{}}", "start")) < 0)
        return request_failed(request);
    request->stream.keepalive = json_pack("{s{}}", "keepalive");
    return reply_stream(request, cordon_file_fd(request->file), produce_change);
}

int envd_create_watcher(struct request *request)
{
    char id[WATCHER_ID_SIZE];
    if (open_watch(request) < 0 || watcher_table_add(request, id) < 0)
        return request_failed(request);
    return reply_json(request, MHD_HTTP_OK, json_pack("{ss}", "watcherId", id));
}

static const char *read_id(struct request *request)
{
    static const struct field fields[] = { { "watcherId", FIELD_TEXT, true }, { 0 } };
    return fields_check(request->body, fields, &request->error) < 0 ? NULL
                                                                    : json_member_text(request->body, "watcherId");
}

int envd_get_watcher_events(struct request *request)
{
    const char *id = read_id(request);
    AUTO_JSON json_t *events = id ? request_parse(request, watcher_table_poll(request, id)) : NULL;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (json_array_set_new(events, i, change_json(json_array_get(events, i), &request->error)) < 0)
            return request_failed(request);
    return reply_json(request, MHD_HTTP_OK, events ? json_pack("{sO}", "events", events) : NULL);
}

int envd_remove_watcher(struct request *request)
{
    const char *id = read_id(request);
    return reply_done(request, id ? watcher_table_remove(request, id) : request_failed(request));
}
