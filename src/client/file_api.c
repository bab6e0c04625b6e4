/* The client of the file API. Every reply comes from inside the sandbox, and is checked before it is used. */
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "client/file_request.h"

#include <string.h>

enum { LISTING_MAX_BYTES = 64 << 20, EVENTS_MAX_BYTES = 16 << 20 };

static int perform(cordon_sandbox *sandbox, struct files_request request, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    return file_request_call(sandbox, request, FILES_DONE, &file, error);
}

static json_t *time_json(struct timespec time)
{
    static const time_t last_second = 253402300799; /* of the year 9999, beyond which RFC 3339 has no spelling */
    if (time.tv_sec < 0 || time.tv_sec > last_second)
        return json_null();
    return json_timestamp((int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000);
}

/* Adds what only some entries have. */
static int add_extras(json_t *fields, struct file_info *info)
{
    if (info->target_path[0] && json_object_set_new(fields, "target_path", json_text(info->target_path)) < 0)
        return -1;
    AUTO_JSON json_t *attributes = json_object();
    while (info->attributes.left && !info->attributes.failed) {
        AUTO_JSON json_t *name = json_text(cursor_string(&info->attributes));
        if (json_object_set_new(attributes, json_string_value(name), json_text(cursor_string(&info->attributes))) < 0)
            return -1;
    }
    return json_object_size(attributes) ? json_object_set(fields, "attributes", attributes) : 0;
}

/* The struct file_info that comes next in the last message. */
static json_t *info_json(cordon_file *file, cordon_error *error)
{
    static const char *const types[] = { NULL, "file", "directory", "symlink", "other" };
    struct file_info info;
    if (file_info_get(&file->link.message.body, &info, error) < 0)
        return NULL;
    AUTO_JSON json_t *fields =
        json_pack("{si so so ss sI si sI sI so so ss?}", "schema_version", SCHEMA_VERSION, "name",
                  json_text(path_name(info.path)), "path", json_text(info.path), "type", types[info.kind], "size_bytes",
                  (json_int_t)info.size_bytes, "mode", info.mode, "uid", (json_int_t)info.uid, "gid",
                  (json_int_t)info.gid, "modified_at", time_json(info.modified), "target",
                  json_text(info.target[0] ? info.target : NULL), "target_type", types[info.target_kind]);
    if (fields) {
        json_object_set_new(fields, "owner", info.owner[0] ? json_text(info.owner) : json_sprintf("%u", info.uid));
        json_object_set_new(fields, "group", info.group[0] ? json_text(info.group) : json_sprintf("%u", info.gid));
    }
    if (fields && add_extras(fields, &info) == 0)
        return take_pointer(&fields);
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

static int keep_info(cordon_file *file, cordon_error *error)
{
    json_t *fields = info_json(file, error);
    file->info = fields ? json_finish(fields, error) : NULL;
    return file->info ? 0 : -CORDON_ERROR_PROTOCOL;
}

char *cordon_sandbox_stat(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { .type = FILES_STAT, .path = path };
    if (file_request_call(sandbox, request, FILES_INFO, &file, error) < 0 || keep_info(file, error) < 0)
        return NULL;
    return take_pointer(&file->info);
}

struct listed {
    char *name, *json;
};

struct listing {
    struct listed *entries;
    size_t count, bytes;
};

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->entries[i].name);
        free(listing->entries[i].json);
    }
    free(listing->entries);
}

/* Entries are kept as text, at a tenth of the memory that they take as objects. */
static int add_listed(struct listing *listing, cordon_file *file, const char *path, cordon_error *error)
{
    if (listing->count == FILES_MAX_LISTED || listing->bytes > LISTING_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the listing of '%s' is over the limit of %d entries or 64 MiB", path,
                    FILES_MAX_LISTED);
    AUTO_JSON json_t *fields = info_json(file, error);
    if (!fields)
        return -CORDON_ERROR_PROTOCOL;
    struct listed *entry = array_append(&listing->entries, &listing->count, sizeof(*entry));
    if (!entry || !(entry->name = strdup(json_member_text(fields, "name"))) ||
        !(entry->json = json_finish(json_incref(fields), error)))
        return fail_memory(error);
    listing->bytes += strlen(entry->json);
    return 0;
}

static int compare_listed(const void *a, const void *b)
{
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

char *cordon_sandbox_list_folder(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    AUTO(listing_free) struct listing listing = { 0 };
    int type = file_request_send(sandbox, (struct files_request){ .type = FILES_LIST, .path = path }, &file, error);
    while (type >= 0 && (type = files_receive(&file->link, error)) >= 0 && type != FILES_DONE)
        type =
            type == FILES_INFO ? add_listed(&listing, file, path, error) : files_unexpected(&file->link.message, error);
    if (type < 0)
        return NULL;
    if (listing.count)
        qsort(listing.entries, listing.count, sizeof(*listing.entries), compare_listed);
    struct buffer text = { 0 };
    buffer_add_text(&text, "[");
    for (size_t i = 0; i < listing.count; i++)
        buffer_add_format(&text, "%s%s", i ? "," : "", listing.entries[i].json);
    buffer_add_text(&text, "]");
    if (text.failed)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return buffer_take(&text);
}

int cordon_sandbox_make_folder(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                               cordon_error *error)
{
    return perform(sandbox, (struct files_request){ FILES_MAKE_FOLDER, path, NULL, flags, .mode = mode }, error);
}

int cordon_sandbox_move(cordon_sandbox *sandbox, const char *from, const char *to, unsigned flags, cordon_error *error)
{
    if (!to || !to[0])
        return fail(error, CORDON_ERROR_INVALID, "the new path is empty");
    return perform(sandbox, (struct files_request){ FILES_MOVE, from, to, .flags = flags }, error);
}

int cordon_sandbox_remove(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error)
{
    return perform(sandbox, (struct files_request){ FILES_REMOVE, path, NULL, .flags = flags }, error);
}

cordon_file *cordon_sandbox_read(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { .type = FILES_READ, .path = path };
    return file_request_call(sandbox, request, FILES_INFO, &file, error) < 0 || keep_info(file, error) < 0
               ? NULL
               : take_pointer(&file);
}

cordon_file *cordon_sandbox_write(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                                  cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { FILES_WRITE, path, NULL, flags, .mode = mode };
    return file_request_call(sandbox, request, FILES_DONE, &file, error) < 0 ? NULL : take_pointer(&file);
}

cordon_file *cordon_sandbox_watch(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    if (file_request_call(sandbox, (struct files_request){ FILES_WATCH, path, NULL, .flags = flags }, FILES_DONE, &file,
                          error) < 0)
        return NULL;
    file->link.timeout_ms = -1;
    return take_pointer(&file);
}

int cordon_file_fd(const cordon_file *file)
{
    return file->link.socket;
}

const char *cordon_file_info(const cordon_file *file)
{
    return file->info;
}

static int require_open(const cordon_file *file, uint16_t type, const char *purpose, cordon_error *error)
{
    return file->type == type && !file->ended
               ? 0
               : fail(error, CORDON_ERROR_INVALID, "the handle is not open for %s", purpose);
}

int cordon_file_read(cordon_file *file, void *bytes, size_t capacity, cordon_error *error)
{
    if (file->type == FILES_READ && file->ended)
        return 0;
    if (require_open(file, FILES_READ, "reading", error) < 0)
        return -CORDON_ERROR_INVALID;
    if (capacity == 0)
        return fail(error, CORDON_ERROR_INVALID, "there is no room to read into");
    if (file->unread.left == 0) {
        int type = files_receive(&file->link, error);
        file->ended = type == FILES_DONE;
        if (type < 0 || file->ended)
            return file->ended ? 0 : type;
        if (type != FILES_DATA)
            return files_unexpected(&file->link.message, error);
        file->unread = file->link.message.body;
    }
    size_t size = capacity < file->unread.left ? capacity : file->unread.left;
    memcpy(bytes, cursor_bytes(&file->unread, size), size);
    return (int)size;
}

int cordon_file_write(cordon_file *file, const void *bytes, size_t size, cordon_error *error)
{
    int status = require_open(file, FILES_WRITE, "writing", error);
    for (struct cursor rest = cursor_over(bytes, size); status == 0 && rest.left;) {
        size_t piece = rest.left < FILES_PIECE_BYTES ? rest.left : FILES_PIECE_BYTES;
        status = files_send(&file->link, FILES_DATA, cursor_bytes(&rest, piece), piece, error);
        file->ended = status < 0; /* a file with a gap must not be finished */
    }
    return status;
}

int cordon_file_set_attribute(cordon_file *file, const char *name, const char *value, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    int status = require_open(file, FILES_WRITE, "writing", error);
    if (status < 0)
        return status;
    buffer_put_string(&body, name);
    buffer_put_string(&body, value);
    if (!name || !text_after(name, "user."))
        return fail(error, CORDON_ERROR_INVALID, "an attribute's name must start with 'user.'");
    if (body.size > FILES_MAX_ATTRIBUTE_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "an attribute is over the limit of %d bytes", FILES_MAX_ATTRIBUTE_BYTES);
    status = files_send_body(&file->link, FILES_ATTRIBUTE, &body, error);
    file->ended = status < 0;
    return status;
}

int cordon_file_finish(cordon_file *file, cordon_error *error)
{
    int status = require_open(file, FILES_WRITE, "writing", error);
    if (status < 0)
        return status;
    file->ended = true;
    if ((status = files_send(&file->link, FILES_DONE, NULL, 0, error)) < 0 ||
        (status = files_expect(&file->link, FILES_INFO, error)) < 0)
        return status;
    return keep_info(file, error);
}

/* The FILES_EVENT that was received last. */
static char *event_text(cordon_file *file, cordon_error *error)
{
    static const char *const types[] = { "create", "write", "remove", "rename", "chmod", "overflow" };
    struct cursor *body = &file->link.message.body;
    uint8_t type = cursor_u8(body);
    const char *path = cursor_string(body);
    if (file->link.message.type != FILES_EVENT || body->failed || type >= COUNT_OF(types)) {
        files_unexpected(&file->link.message, error);
        return NULL;
    }
    json_t *entry = NULL;
    if (body->left && !(entry = info_json(file, error)))
        return NULL;
    return json_finish(json_pack("{si ss so so*}", "schema_version", SCHEMA_VERSION, "type", types[type], "path",
                                 json_text(path), "entry", entry),
                       error);
}

char *cordon_file_event(cordon_file *file, cordon_error *error)
{
    if (require_open(file, FILES_WATCH, "watching", error) < 0 || files_receive(&file->link, error) < 0)
        return NULL;
    return event_text(file, error);
}

static int gather_events(cordon_file *file, struct buffer *text, cordon_error *error)
{
    int type = files_send(&file->link, FILES_DONE, NULL, 0, error);
    for (size_t count = 0; type >= 0 && (type = files_receive(&file->link, error)) >= 0 && type != FILES_DONE;
         count++) {
        AUTO_FREE char *event = event_text(file, error);
        if (!event)
            return -CORDON_ERROR_PROTOCOL;
        if (text->size > EVENTS_MAX_BYTES)
            return fail(error, CORDON_ERROR_LIMIT, "the changes since the last call are over the limit of 16 MiB");
        buffer_add_format(text, "%s%s", count ? "," : "", event);
    }
    return type < 0 ? type : 0;
}

char *cordon_file_events(cordon_file *file, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (require_open(file, FILES_WATCH, "watching", error) < 0)
        return NULL;
    buffer_add_text(&text, "[");
    file->link.timeout_ms = FILES_TIMEOUT_MS;
    file->ended = gather_events(file, &text, error) < 0;
    file->link.timeout_ms = -1;
    buffer_add_text(&text, "]");
    if (text.failed && !file->ended)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return file->ended ? NULL : buffer_take(&text);
}
