#include "workspace/stage/review.h"

#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

enum { PIECE_BYTES = 64 * 1024, DIGEST_MAX_GIB = 64 };

static const char *type_name(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    if (S_ISLNK(mode))
        return "symlink";
    return mode ? "other" : NULL;
}

static const char *change_name(const struct change *change)
{
    if (!change->host.mode || !change->staged.mode)
        return change->staged.mode ? "added" : "deleted";
    return (change->host.mode ^ change->staged.mode) & S_IFMT ? "replaced" : "modified";
}

static json_t *mode_json(mode_t mode)
{
    return mode ? json_integer(mode & ALLPERMS) : json_null();
}

static json_t *change_json(const struct stage *stage, const struct change *change)
{
    static const char *const conflicts[] = { NULL, "changed", "deleted", "created", "changed", "in_use", "unsealed" };
    static const char *const holds[] = { NULL,        "protected", "special_file", "too_deep",
                                         "lock_file", "moved",     "left_out",     "unsealed" };
    char label[2 * PATH_MAX];
    return json_pack(
        "{so ss ss? ss? so so so sb sb ss?}", "path", json_text(change_label(stage, change, label)), "change",
        change_name(change), "type", type_name(change->staged.mode), "old_type", type_name(change->host.mode), "mode",
        mode_json(committed_mode(change->staged.mode)), "old_mode", mode_json(change->host.mode), "size_bytes",
        S_ISREG(change->staged.mode) ? json_integer((json_int_t)change->staged.size_bytes) : json_null(), "in_git",
        change->in_git, "xattrs_changed", change->xattrs_changed, change->hold ? "reason" : "conflict",
        change->hold ? holds[change->hold] : conflicts[change->conflict]);
}

json_t *stage_report(const struct stage *stage, const struct changes *changes, bool marked_only)
{
    AUTO_JSON json_t *listed = json_array();
    AUTO_JSON json_t *held = json_array();
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if ((change->marked || !marked_only) &&
            json_array_append_new(change->hold ? held : listed, change_json(stage, change)) < 0)
            return NULL;
    }
    return json_pack("{si ss so ss so sO sO}", "schema_version", SCHEMA_VERSION, "id", stage->id, "workspace",
                     json_text(stage->roots[0].path), "method", stage->kind == KIND_OVERLAY ? "overlay" : "copy",
                     "created_at",
                     json_timestamp((int64_t)stage->created.tv_sec * 1000 + stage->created.tv_nsec / 1000000),
                     "changes", listed, "held_back", held);
}

static int hash_file(const struct stage *stage, const struct change *change, crypto_hash_sha256_state *hash)
{
    AUTO_CLOSE int fd = change_open_staged(stage, change);
    AUTO_FREE uint8_t *piece = fd < 0 ? NULL : malloc(PIECE_BYTES);
    if (!piece)
        return -1;
    /* No further than it was listed, since a sandbox that still runs could keep it growing. */
    for (uint64_t left = change->staged.size_bytes; left > 0;) {
        ssize_t got = read(fd, piece, left < PIECE_BYTES ? left : PIECE_BYTES);
        if (got <= 0)
            return (int)got;
        crypto_hash_sha256_update(hash, piece, (size_t)got);
        left -= (uint64_t)got;
    }
    return 0;
}

static int hash_link(const struct stage *stage, const struct change *change, crypto_hash_sha256_state *hash)
{
    AUTO_LOCATION at = NO_LOCATION;
    char text[PATH_MAX];
    if (change_locate_staged(stage, change, &at) < 0 || read_link(at.dir, at.name, text) < 0)
        return -1;
    return crypto_hash_sha256_update(hash, (const uint8_t *)text, strlen(text));
}

static void finish_hex(crypto_hash_sha256_state *hash, char out[STAGE_DIGEST_SIZE])
{
    uint8_t digest[SHA256_BYTES];
    crypto_hash_sha256_final(hash, digest);
    text_hex(digest, sizeof(digest), out);
}

static int hash_change(const struct stage *stage, const struct change *change, crypto_hash_sha256_state *whole)
{
    crypto_hash_sha256_state hash;
    char contents[STAGE_DIGEST_SIZE];
    char label[2 * PATH_MAX];
    crypto_hash_sha256_init(&hash);
    if ((S_ISREG(change->staged.mode) && hash_file(stage, change, &hash) < 0) ||
        (S_ISLNK(change->staged.mode) && hash_link(stage, change, &hash) < 0))
        return -1;
    finish_hex(&hash, contents);
    AUTO_FREE char *line =
        text_format("%06o %s %s", committed_mode(change->staged.mode), contents, change_label(stage, change, label));
    return line ? crypto_hash_sha256_update(whole, (const uint8_t *)line, strlen(line) + 1) : -1;
}

int changes_digest(const struct stage *stage, const struct changes *changes, char out[STAGE_DIGEST_SIZE],
                   cordon_error *error)
{
    uint64_t room_bytes = (uint64_t)DIGEST_MAX_GIB << 30;
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].staged.size_bytes > room_bytes)
            return fail(error, CORDON_ERROR_LIMIT, "over %d GiB of staged changes are not hashed", DIGEST_MAX_GIB);
        room_bytes -= changes->items[i].staged.size_bytes;
    }
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    for (size_t i = 0; i < changes->count; i++)
        if (hash_change(stage, &changes->items[i], &hash) < 0)
            return fail_errno(error, "read the staged '%.1500s'", changes->items[i].path);
    finish_hex(&hash, out);
    return 0;
}

int stage_digest(struct stage *stage, bool idle, char out[STAGE_DIGEST_SIZE], cordon_error *error)
{
    AUTO_CHANGES changes = { 0 };
    int status = stage_changes(stage, idle, &changes, error);
    return status < 0 ? status : changes_digest(stage, &changes, out, error);
}
