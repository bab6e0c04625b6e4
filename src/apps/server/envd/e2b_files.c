/* E2B's /files, and its filesystem.Filesystem service. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/sandboxes/envd_metadata.h"
#include "apps/server/sandboxes/transfer.h"

#include <limits.h>
#include <string.h>

enum { LIST_MAX_DEPTH = 64, LIST_MAX_ENTRIES = 100000 };

/* Checks the body, and returns its "path". */
static const char *read_path(struct request *request, const struct field *fields, char out[PATH_MAX])
{
    static const struct field path_alone[] = { { "path", .type = FIELD_TEXT }, { 0 } };
    if (fields_check(request->body, fields ? fields : path_alone, &request->error) < 0)
        return NULL;
    return e2b_path(request, json_member_text(request->body, "path"), out);
}

int envd_download(struct request *request)
{
    char expanded[PATH_MAX];
    const char *path = e2b_path(request, request_query(request, "path"), expanded);
    return path ? transfer_download(request, path) : request_failed(request);
}

int envd_prepare_upload(struct request *request)
{
    char expanded[PATH_MAX];
    const char *path = request_query(request, "path");
    if (request_has_type(request, "multipart/form-data"))
        return transfer_begin_parts(request, path);
    if (!path || !request_has_type(request, "application/octet-stream"))
        return fail(&request->error, CORDON_ERROR_INVALID,
                    "send multipart/form-data, or application/octet-stream with 'path'");
    path = e2b_path(request, path, expanded);
    return path ? transfer_begin_file(request, path, 0) : request_failed(request);
}

int envd_upload(struct request *request)
{
    AUTO_JSON json_t *written = transfer_finish(request);
    AUTO_JSON json_t *entries = json_array();
    size_t index;
    json_t *info;
    if (!written)
        return request_failed(request);
    json_array_foreach (written, index, info)
        if (json_array_append_new(entries, json_pack("{sO sO ss so*}", "name", json_object_get(info, "name"), "path",
                                                     json_object_get(info, "path"), "type", "file", "metadata",
                                                     envd_metadata_json(info))) < 0)
            return fail_memory(&request->error);
    return reply_json(request, MHD_HTTP_OK, take_pointer(&entries));
}

static bool is_type(const json_t *info, const char *member, const char *type)
{
    return text_equal(json_member_text(info, member), type);
}

/* A link has the type of what it leads to, if that is anything. */
static const char *type_name(const json_t *info)
{
    if (is_type(info, "type", "directory") || is_type(info, "target_type", "directory"))
        return "FILE_TYPE_DIRECTORY";
    return is_type(info, "type", "symlink") && !json_member_text(info, "target_type") ? "FILE_TYPE_SYMLINK"
                                                                                      : "FILE_TYPE_FILE";
}

static json_t *permissions_json(const json_t *info)
{
    char text[] = "-rwxrwxrwx";
    for (unsigned bit = 0; bit < 9; bit++)
        if (!(fields_count(info, "mode") & (1U << bit)))
            text[9 - bit] = '-';
    if (is_type(info, "type", "directory") || is_type(info, "type", "symlink"))
        text[0] = is_type(info, "type", "directory") ? 'd' : 'L';
    return json_string(text);
}

json_t *e2b_entry(const json_t *info)
{
    const char *target = json_member_text(info, "target_path");
    return json_pack("{sO sO ss so si so so so ss* ss* so*}", "name", json_object_get(info, "name"), "path",
                     json_object_get(info, "path"), "type", type_name(info), "size",
                     json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(info, "size_bytes"))),
                     "mode", fields_count(info, "mode") & 0777, "permissions", permissions_json(info), "owner",
                     json_incref(json_object_get(info, "owner")), "group", json_incref(json_object_get(info, "group")),
                     "modifiedTime", json_member_text(info, "modified_at"), "symlinkTarget",
                     target ? target : json_member_text(info, "target"), "metadata", envd_metadata_json(info));
}

static int reply_entry(struct request *request, const char *path)
{
    AUTO_JSON json_t *info = request_parse(request, cordon_sandbox_stat(request->sandbox, path, &request->error));
    return reply_json(request, MHD_HTTP_OK, info ? json_pack("{so}", "entry", e2b_entry(info)) : NULL);
}

int envd_stat(struct request *request)
{
    char expanded[PATH_MAX];
    const char *path = read_path(request, NULL, expanded);
    return path ? reply_entry(request, path) : request_failed(request);
}

int envd_make_dir(struct request *request)
{
    char expanded[PATH_MAX];
    const char *path = read_path(request, NULL, expanded);
    if (!path)
        return request_failed(request);
    AUTO_JSON json_t *info = request_parse(request, cordon_sandbox_stat(request->sandbox, path, NULL));
    if (info)
        return fail(&request->error,
                    text_equal(type_name(info), "FILE_TYPE_DIRECTORY") ? CORDON_ERROR_CONFLICT : CORDON_ERROR_INVALID,
                    "'%s' exists already", path);
    int status = cordon_sandbox_make_folder(request->sandbox, path, 0, CORDON_FILE_PARENTS, &request->error);
    return status < 0 ? status : reply_entry(request, path);
}

int envd_move(struct request *request)
{
    static const struct field fields[] = { { "source", FIELD_TEXT, true }, { "destination", FIELD_TEXT, true }, { 0 } };
    char expanded[2][PATH_MAX];
    cordon_error *error = &request->error;
    if (fields_check(request->body, fields, error) < 0)
        return request_failed(request);
    const char *from = e2b_path(request, json_member_text(request->body, "source"), expanded[0]);
    const char *to = e2b_path(request, json_member_text(request->body, "destination"), expanded[1]);
    if (!from || !to || cordon_sandbox_move(request->sandbox, from, to, CORDON_FILE_PARENTS, error) < 0)
        return request_failed(request);
    return reply_entry(request, to);
}

int envd_remove(struct request *request)
{
    static const struct field fields[] = { { "path", FIELD_TEXT, true }, { 0 } };
    char expanded[PATH_MAX];
    const char *path = read_path(request, fields, expanded);
    int status = path ? cordon_sandbox_remove(request->sandbox, path, CORDON_FILE_RECURSIVE, &request->error)
                      : request_failed(request);
    return reply_done(request, status == -CORDON_ERROR_NOT_FOUND ? 0 : status);
}

/* As text, which takes a tenth of the memory of objects. */
struct tree_listing {
    struct buffer text;
    size_t count;
};

static int add_entry(struct tree_listing *listing, const json_t *info, cordon_error *error)
{
    if (listing->count == LIST_MAX_ENTRIES || listing->text.size > 8 * (size_t)BODY_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the listing is over %d entries or 64 MiB", LIST_MAX_ENTRIES);
    AUTO_FREE char *entry = json_finish(e2b_entry(info), error);
    if (entry)
        buffer_add_format(&listing->text, "%s%s", listing->count++ ? "," : "", entry);
    return entry ? 0 : -CORDON_ERROR_SYSTEM;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LIST_MAX_DEPTH */
static int add_folder(struct request *request, const char *path, unsigned depth, struct tree_listing *listing)
{
    AUTO_JSON json_t *infos =
        request_parse(request, cordon_sandbox_list_folder(request->sandbox, path, &request->error));
    int status = infos ? 0 : request_failed(request);
    for (size_t i = 0; status == 0 && i < json_array_size(infos); i++) {
        const json_t *info = json_array_get(infos, i);
        status = add_entry(listing, info, &request->error);
        if (status == 0 && depth > 1 && is_type(info, "type", "directory"))
            status = add_folder(request, json_member_text(info, "path"), depth - 1, listing);
    }
    return status;
}

int envd_list_dir(struct request *request)
{
    static const struct field fields[] = { { "path", .type = FIELD_TEXT }, { "depth", .type = FIELD_COUNT }, { 0 } };
    char expanded[PATH_MAX];
    const char *path = read_path(request, fields, expanded);
    unsigned depth = fields_count(request->body, "depth");
    if (!path)
        return request_failed(request);
    struct tree_listing listing = { 0 };
    buffer_add_text(&listing.text, "{\"entries\":[");
    int status = add_folder(request, path, depth < LIST_MAX_DEPTH ? depth : LIST_MAX_DEPTH, &listing);
    buffer_add_text(&listing.text, "]}");
    AUTO_FREE char *text = buffer_take(&listing.text);
    return status < 0 ? status : reply_text(request, MHD_HTTP_OK, "application/json", take_pointer(&text));
}
