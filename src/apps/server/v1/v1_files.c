/* /v1/sandboxes/ID/files and folders. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/transfer.h"

#include <string.h>

static const char *path_of(struct request *request)
{
    const char *path = request_query(request, "path");
    if (path && path[0])
        return path;
    error_set(&request->error, CORDON_ERROR_INVALID, "the query parameter 'path' is missing");
    return NULL;
}

/* Returns the mode, which is 0 for the usual one. */
static int mode_of(struct request *request)
{
    const char *text = request_query(request, "mode");
    if (!text)
        return 0;
    long mode = strspn(text, "01234567") == strlen(text) ? strtol(text, NULL, 8) : 0;
    if (mode <= 0 || mode > 0777)
        return fail(&request->error, CORDON_ERROR_INVALID, "'mode' must be octal, from 1 to 777");
    return (int)mode;
}

int v1_download(struct request *request)
{
    const char *path = path_of(request);
    return path ? transfer_download(request, path) : request_failed(request);
}

int v1_prepare_upload(struct request *request)
{
    const char *path = path_of(request);
    int mode = path ? mode_of(request) : request_failed(request);
    return mode < 0 ? mode : transfer_begin_file(request, path, (unsigned)mode);
}

int v1_upload(struct request *request)
{
    AUTO_JSON json_t *written = transfer_finish(request);
    return reply_json(request, MHD_HTTP_OK, json_incref(json_array_get(written, 0)));
}

int v1_remove(struct request *request)
{
    const char *path = path_of(request);
    bool recursive = false;
    if (!path || request_query_switch(request, "recursive", &recursive) < 0)
        return request_failed(request);
    return reply_done(
        request, cordon_sandbox_remove(request->sandbox, path, recursive ? CORDON_FILE_RECURSIVE : 0, &request->error));
}

int v1_stat(struct request *request)
{
    const char *path = path_of(request);
    return reply_text(request, MHD_HTTP_OK, "application/json",
                      path ? cordon_sandbox_stat(request->sandbox, path, &request->error) : NULL);
}

int v1_list_folder(struct request *request)
{
    const char *path = path_of(request);
    AUTO_FREE char *entries = path ? cordon_sandbox_list_folder(request->sandbox, path, &request->error) : NULL;
    return reply_text(request, MHD_HTTP_OK, "application/json",
                      entries ? text_format("{\"schema_version\":%d,\"entries\":%s}", SCHEMA_VERSION, entries) : NULL);
}

int v1_make_folder(struct request *request)
{
    const char *path = path_of(request);
    int mode = path ? mode_of(request) : request_failed(request);
    if (mode < 0)
        return mode;
    return reply_done(request, cordon_sandbox_make_folder(request->sandbox, path, (unsigned)mode, CORDON_FILE_PARENTS,
                                                          &request->error));
}

int v1_move(struct request *request)
{
    static const struct field fields[] = { { "from", FIELD_TEXT, true }, { "to", FIELD_TEXT, true }, { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    return reply_done(request,
                      cordon_sandbox_move(request->sandbox, json_member_text(request->body, "from"),
                                          json_member_text(request->body, "to"), CORDON_FILE_PARENTS, &request->error));
}
