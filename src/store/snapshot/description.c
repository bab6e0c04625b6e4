#include "store/snapshot/description.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/receipt/digest.h"

#include <fcntl.h>
#include <string.h>

#define POLICY_FILE "policy"

enum { FORMAT_VERSION = 1, DESCRIPTION_MAX_BYTES = 16 << 20, POLICY_MAX_BYTES = 8 << 20 };

static const char *const kind_names[PART_KIND_COUNT] = {
    [PART_HOST_FOLDER] = "host_folder", [PART_WRITTEN] = "written", [PART_HOST_FILE] = "host_file"
};

static const struct {
    const char *key;
    size_t offset;
} texts[] = {
    { "name", offsetof(struct snapshot, name) },         { "owner", offsetof(struct snapshot, owner) },
    { "profile", offsetof(struct snapshot, profile) },   { "metadata", offsetof(struct snapshot, metadata) },
    { "provider", offsetof(struct snapshot, provider) }, { "directory", offsetof(struct snapshot, directory) },
    { "home", offsetof(struct snapshot, home) },         { "host", offsetof(struct snapshot, host) },
};

static char **text_field(const struct snapshot *snapshot, size_t row)
{
    return (char **)((char *)snapshot + texts[row].offset);
}

static bool compute_checksum(const json_t *description, char out[DIGEST_TEXT_SIZE])
{
    AUTO_FREE char *text = json_dumps(description, JSON_COMPACT | JSON_SORT_KEYS);
    if (text)
        digest_text_of(text, strlen(text), out);
    return text;
}

static json_t *part_json(const struct snapshot_part *part)
{
    AUTO_JSON json_t *layers = json_array();
    for (const struct snapshot_layer *layer = part->layers; layer < part->layers + part->layer_count; layer++)
        if (json_array_append_new(layers,
                                  json_pack("{ss sI sI ss}", "id", layer->id, "bytes", (json_int_t)layer->bytes,
                                            "entries", (json_int_t)layer->entries, "checksum", layer->checksum)) < 0)
            return NULL;
    return json_pack("{so ss sO}", "path", json_text(part->path), "kind", kind_names[part->kind], "layers", layers);
}

static json_t *description_json(const struct snapshot *snapshot)
{
    char digest[DIGEST_TEXT_SIZE];
    AUTO_JSON json_t *parts = json_array();
    for (size_t i = 0; i < snapshot->part_count; i++)
        if (json_array_append_new(parts, part_json(&snapshot->parts[i])) < 0)
            return NULL;
    digest_text_of(snapshot->policy.data, snapshot->policy.size, digest);
    AUTO_JSON json_t *description =
        json_pack("{si ss ss sI sb sI sI sI sI s[II] ss so sO}", "format_version", FORMAT_VERSION, "id", snapshot->id,
                  "sandbox", snapshot->sandbox, "created_at_ms", (json_int_t)snapshot->created_at_ms, "has_processes",
                  snapshot->has_processes, "files_bytes", (json_int_t)snapshot->files_bytes, "remote_bytes",
                  (json_int_t)snapshot->remote_bytes, "added_bytes", (json_int_t)snapshot->added_bytes, "host_uid",
                  (json_int_t)snapshot->host_uid, "host_as_of", (json_int_t)snapshot->host_as_of.tv_sec,
                  (json_int_t)snapshot->host_as_of.tv_nsec, "policy_sha256", digest, "network_changes",
                  json_texts(&snapshot->network_changes), "parts", parts);
    for (size_t row = 0; row < COUNT_OF(texts); row++)
        if (json_object_set_new(description, texts[row].key, json_text(*text_field(snapshot, row))) < 0)
            return NULL;
    if (!compute_checksum(description, digest) || json_object_set_new(description, "sha256", json_string(digest)) < 0)
        return NULL;
    return take_pointer(&description);
}

static int write_file(int folder, const char *name, const char *bytes, size_t size, bool durable)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, bytes, size) < 0 || (durable && fsync(fd) < 0) ? -1 : 0;
}

int description_write(int folder, const struct snapshot *snapshot, bool durable)
{
    AUTO_JSON json_t *description = snapshot->policy.failed ? NULL : description_json(snapshot);
    AUTO_FREE char *text = description ? json_dumps(description, JSON_INDENT(1)) : NULL;
    if (!text) {
        errno = ENOMEM;
        return -1;
    }
    if (write_file(folder, POLICY_FILE, snapshot->policy.data, snapshot->policy.size, durable) < 0)
        return -1;
    return write_file(folder, SNAPSHOT_DESCRIPTION, text, strlen(text), durable);
}

int description_fail_damaged(const struct snapshot *snapshot, const char *cause, cordon_error *error)
{
    return fail(error, CORDON_ERROR_PROTOCOL,
                "snapshot %s is damaged (%s): remove it with `cordon snapshots remove %s`", snapshot->id, cause,
                snapshot->id);
}

static bool read_layer(json_t *stored, struct snapshot_layer *layer)
{
    const char *id;
    const char *checksum;
    json_int_t bytes;
    json_int_t entries;
    if (json_unpack(stored, "{ss sI sI ss}", "id", &id, "bytes", &bytes, "entries", &entries, "checksum", &checksum) <
        0)
        return false;
    layer->bytes = (uint64_t)bytes;
    layer->entries = (uint64_t)entries;
    return sandbox_id_valid(id) && text_print(layer->id, sizeof(layer->id), "%s", id) &&
           text_print(layer->checksum, sizeof(layer->checksum), "%s", checksum);
}

static bool read_part(json_t *stored, struct snapshot *snapshot)
{
    const char *spelt;
    const char *kind_name;
    json_t *layers;
    if (json_unpack(stored, "{ss ss so}", "path", &spelt, "kind", &kind_name, "layers", &layers) < 0 ||
        json_array_size(layers) > PART_MAX_LAYERS || spelt[0] != '/')
        return false;
    enum part_kind kind = 0;
    while (kind < PART_KIND_COUNT && strcmp(kind_names[kind], kind_name) != 0)
        kind++;
    AUTO_FREE char *path = kind < PART_KIND_COUNT ? json_text_decode(spelt) : NULL;
    struct snapshot_part *part = path ? snapshot_add_part(snapshot, path, kind) : NULL;
    for (; part && part->layer_count < json_array_size(layers); part->layer_count++)
        if (!read_layer(json_array_get(layers, part->layer_count), &part->layers[part->layer_count]))
            return false;
    return part;
}

static int64_t number(const json_t *description, const char *key)
{
    return json_integer_value(json_object_get(description, key));
}

static bool read_lists(const json_t *description, struct snapshot *snapshot)
{
    const json_t *parts = json_object_get(description, "parts");
    const json_t *changes = json_object_get(description, "network_changes");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!read_part(json_array_get(parts, i), snapshot))
            return false;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const char *change = json_string_value(json_array_get(changes, i));
        if (!change || !change[0])
            return false;
        strings_add(&snapshot->network_changes, change);
    }
    return !snapshot->network_changes.failed;
}

static bool read_fields(const json_t *description, struct snapshot *snapshot)
{
    const char *sandbox = json_member_text(description, "sandbox");
    const json_t *as_of = json_object_get(description, "host_as_of");
    for (size_t row = 0; row < COUNT_OF(texts); row++) {
        const char *text = json_member_text(description, texts[row].key);
        if (text && !(*text_field(snapshot, row) = json_text_decode(text)))
            return false;
    }
    snapshot->created_at_ms = number(description, "created_at_ms");
    snapshot->has_processes = json_is_true(json_object_get(description, "has_processes"));
    snapshot->files_bytes = (uint64_t)number(description, "files_bytes");
    snapshot->remote_bytes = (uint64_t)number(description, "remote_bytes");
    snapshot->added_bytes = (uint64_t)number(description, "added_bytes");
    snapshot->host_uid = (uid_t)number(description, "host_uid");
    snapshot->host_as_of.tv_sec = json_integer_value(json_array_get(as_of, 0));
    snapshot->host_as_of.tv_nsec = json_integer_value(json_array_get(as_of, 1));
    return snapshot->provider && sandbox && text_print(snapshot->sandbox, sizeof(snapshot->sandbox), "%s", sandbox) &&
           text_equal(json_member_text(description, "id"), snapshot->id) && read_lists(description, snapshot);
}

/* A file that has gone is damage, and one that cannot be read just now is not. */
static int read_stored(int folder, const char *name, size_t max_bytes, const struct snapshot *snapshot,
                       struct buffer *out, cordon_error *error)
{
    if (file_read(folder, name, max_bytes, out) == 0)
        return 0;
    if (errno != ENOENT && errno != EFBIG && errno != EINVAL && errno != EISDIR)
        return fail_errno(error, "read snapshot %s", snapshot->id);
    return description_fail_damaged(snapshot, "one of its own files is missing", error);
}

/* The version is looked at first, since a later format may have another kind of checksum. */
static int parse(int folder, struct snapshot *snapshot, json_t **description, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char actual[DIGEST_TEXT_SIZE];
    int status = read_stored(folder, SNAPSHOT_DESCRIPTION, DESCRIPTION_MAX_BYTES, snapshot, &text, error);
    if (status < 0)
        return status;
    *description = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    if (number(*description, "format_version") > FORMAT_VERSION)
        return fail(
            error, CORDON_ERROR_UNAVAILABLE,
            "snapshot %s is from a later version of Cordon (format %lld, and this one reads %d): upgrade Cordon",
            snapshot->id, (long long)number(*description, "format_version"), FORMAT_VERSION);
    AUTO_JSON json_t *stated = json_incref(json_object_get(*description, "sha256"));
    if (json_object_del(*description, "sha256") < 0 || !compute_checksum(*description, actual) ||
        !text_equal(json_string_value(stated), actual) || !read_fields(*description, snapshot))
        return description_fail_damaged(snapshot, "its description has changed", error);
    return 0;
}

int description_read(int folder, struct snapshot *snapshot, cordon_error *error)
{
    AUTO_JSON json_t *description = NULL;
    return parse(folder, snapshot, &description, error);
}

int description_read_whole(int folder, struct snapshot *snapshot, cordon_error *error)
{
    AUTO_JSON json_t *description = NULL;
    char actual[DIGEST_TEXT_SIZE];
    int status = parse(folder, snapshot, &description, error);
    if (status < 0 ||
        (status = read_stored(folder, POLICY_FILE, POLICY_MAX_BYTES, snapshot, &snapshot->policy, error)) < 0)
        return status;
    digest_text_of(snapshot->policy.data, snapshot->policy.size, actual);
    return text_equal(json_member_text(description, "policy_sha256"), actual)
               ? 0
               : description_fail_damaged(snapshot, "its policy has changed", error);
}
