#include "workspace/stage/moves.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

enum {
    SAMPLE_BYTES = 64 * 1024, /* of each file, from its start */
    MAX_LINES = 1 << 20,      /* of all held files */
};

/* Of the held files' names, lines, and sizes with times. */
struct hashes {
    uint64_t *items;
    size_t count;
    bool has_lines, failed;
    char sample[SAMPLE_BYTES];
};

static uint64_t hash_of(const void *bytes, size_t size)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint64_t hash = 0;
    crypto_shorthash((uint8_t *)&hash, bytes, size, key);
    return hash;
}

static uint64_t hash_size_and_time(const struct file_state *state)
{
    const uint64_t fields[] = { state->mode & S_IFMT, state->size_bytes, (uint64_t)state->modified.tv_sec,
                                (uint64_t)state->modified.tv_nsec };
    return hash_of(fields, sizeof(fields));
}

static uint64_t hash_name(const struct change *change)
{
    return hash_of(path_name(change->path), strlen(path_name(change->path)) + 1);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void add_hash(struct hashes *hashes, uint64_t hash)
{
    uint64_t *added = array_append(&hashes->items, &hashes->count, sizeof(hash));
    hashes->failed |= !added;
    if (added)
        *added = hash;
}

static bool has_hash(const struct hashes *hashes, uint64_t hash)
{
    return hashes->count && bsearch(&hash, hashes->items, hashes->count, sizeof(hash), compare_hashes);
}

static size_t read_sample(struct hashes *hashes, int fd)
{
    ssize_t size = fd < 0 ? 0 : read(fd, hashes->sample, SAMPLE_BYTES);
    return size < 0 ? 0 : (size_t)size;
}

static size_t line_length(const char *text, size_t size)
{
    const char *newline = memchr(text, '\n', size);
    return newline ? (size_t)(newline - text) : size;
}

static void add_target(const struct stage *stage, const struct change *change, struct hashes *hashes)
{
    add_hash(hashes, hash_size_and_time(&change->staged));
    /* Git writes its own files, and samples among the hooks, under names that say nothing. */
    if (!S_ISREG(change->staged.mode) || (change->in_git && text_ends_with(change->path, ".sample")))
        return;
    if (!change->in_git || strstr(change->path, "hooks/"))
        add_hash(hashes, hash_name(change));
    AUTO_CLOSE int fd = hashes->count < MAX_LINES ? change_open_staged(stage->roots, change) : -1;
    for (size_t size = read_sample(hashes, fd), at = 0, length = 0; at < size; at += length + 1) {
        length = line_length(hashes->sample + at, size - at);
        add_hash(hashes, hash_of(hashes->sample + at, length));
        hashes->has_lines = true;
    }
}

static bool is_source(const struct stage *stage, const struct change *change, struct hashes *hashes)
{
    if (has_hash(hashes, hash_size_and_time(&change->host)) ||
        (!change->staged.mode && has_hash(hashes, hash_name(change))))
        return true;
    AUTO_CLOSE int fd = hashes->has_lines ? change_open_host(stage->roots, change) : -1;
    size_t size = read_sample(hashes, fd);
    size_t shared_bytes = 0;
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        length = line_length(hashes->sample + at, size - at);
        shared_bytes += has_hash(hashes, hash_of(hashes->sample + at, length)) ? length + 1 : 0;
    }
    return size > 0 && 2 * shared_bytes >= size;
}

static bool is_leaf(mode_t mode)
{
    return mode && !S_ISDIR(mode);
}

int moves_hold(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    AUTO_FREE struct hashes *hashes = calloc(1, sizeof(*hashes));
    if (!hashes)
        return fail_memory(error);
    for (size_t i = 0; i < changes->count; i++)
        if (changes->items[i].hold && is_leaf(changes->items[i].staged.mode))
            add_target(stage, &changes->items[i], hashes);
    if (hashes->count)
        qsort(hashes->items, hashes->count, sizeof(*hashes->items), compare_hashes);
    for (size_t i = 0; hashes->count && i < changes->count; i++) {
        struct change *change = &changes->items[i];
        change->moved =
            !change->hold && !change->in_git && is_leaf(change->host.mode) && is_source(stage, change, hashes);
        if (change->moved && !change->staged.mode)
            change->hold = HOLD_MOVED;
    }
    free(hashes->items);
    return hashes->failed ? fail_memory(error) : 0;
}

bool moves_hold_only_copies(const struct changes *changes)
{
    bool holds_unlisted = false;
    bool deletes = false;
    for (const struct change *change = changes->items; change < changes->items + changes->count; change++) {
        bool source_is_replaced = change->moved && !change->hold;
        bool is_only_kept_out = change->hold >= HOLD_MOVED && S_ISREG(change->staged.mode) && change->staged.size_bytes;
        if (source_is_replaced || is_only_kept_out)
            return true;
        holds_unlisted |= change->too_deep && change->staged.mode;
        deletes |= !change->hold && change->host.mode && !change->staged.mode;
    }
    return holds_unlisted && deletes;
}
