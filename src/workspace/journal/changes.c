#include "workspace/journal/changes.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/tree.h"
#include "workspace/journal/stored.h"

#include <string.h>

enum stored_flag {
    STORED_TOO_DEEP = 1 << 0,
    STORED_UNSEALED = 1 << 1,
    STORED_XATTRS_CHANGED = 1 << 2,
    STORED_XATTRS_COPIED = 1 << 3,
    STORED_PLACEHOLDER = 1 << 4,
};

int changes_add(struct changes *changes, const struct change *change, cordon_error *error)
{
    if (changes->count == CHANGES_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a stage holds at most %d files and folders", CHANGES_MAX_COUNT);
    struct change copy = *change; /* it may lie in the array that is about to move */
    AUTO_FREE char *path = strdup(change->path);
    struct change *added = path ? array_append(&changes->items, &changes->count, sizeof(*added)) : NULL;
    if (!added)
        return fail_memory(error);
    *added = copy;
    added->path = take_pointer(&path);
    return 0;
}

static int rank(char letter)
{
    return letter == '/' ? 1 : (unsigned char)letter + (letter != '\0');
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *first = left;
    const struct change *second = right;
    const char *a = first->path;
    const char *b = second->path;
    if (first->root != second->root)
        return first->root - second->root;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}

void changes_sort(struct changes *changes)
{
    if (changes->count)
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
}

void changes_drop_marked(struct changes *changes)
{
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].marked)
            free(changes->items[i].path);
        else
            changes->items[kept++] = changes->items[i];
    }
    changes->count = kept;
}

void changes_drop_repeats(struct changes *changes)
{
    for (size_t i = 1; i < changes->count; i++)
        changes->items[i].marked = compare_changes(&changes->items[i - 1], &changes->items[i]) == 0;
    changes_drop_marked(changes);
}

void changes_free(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    *changes = (struct changes){ 0 };
}

struct change *changes_find(const struct changes *changes, size_t root, const char *path)
{
    struct change key = { .path = (char *)path, .root = (uint8_t)root };
    return changes->count ? bsearch(&key, changes->items, changes->count, sizeof(key), compare_changes) : NULL;
}

struct change *changes_parent(const struct changes *changes, const struct change *change)
{
    char path[PATH_MAX];
    int length = (int)(path_name(change->path) - change->path);
    if (length == 0 || !text_print(path, sizeof(path), "%.*s", length - 1, change->path))
        return NULL;
    return changes_find(changes, change->root, path);
}

struct change *changes_beyond(const struct changes *changes, const struct change *change)
{
    struct change *next = changes->items + (change - changes->items) + 1;
    while (next < changes->items + changes->count && next->root == change->root &&
           path_within(next->path, change->path))
        next++;
    return next;
}

bool change_may_be_linked(const struct change *change)
{
    return S_ISREG(change->staged.mode) && change->staged.link_count > 1;
}

static int compare_staged_inodes(const void *left, const void *right)
{
    uint64_t a = (*(struct change *const *)left)->staged.inode;
    uint64_t b = (*(struct change *const *)right)->staged.inode;
    return (a > b) - (a < b);
}

int changes_drop_unchanged_links(struct changes *changes, cordon_error *error)
{
    AUTO_FREE struct change **linked = calloc(changes->count + 1, sizeof(struct change *));
    size_t count = 0;
    if (!linked)
        return fail_memory(error);
    for (size_t i = 0; i < changes->count; i++)
        if (change_may_be_linked(&changes->items[i]))
            linked[count++] = &changes->items[i];
    qsort(linked, count, sizeof(struct change *), compare_staged_inodes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool as_on_host = true;
        for (; end < count && linked[end]->staged.inode == linked[first]->staged.inode; end++)
            as_on_host &= linked[end]->unchanged && linked[end]->base.inode == linked[first]->base.inode;
        for (size_t i = first; i < end; i++)
            linked[i]->marked = as_on_host;
    }
    changes_drop_marked(changes);
    return 0;
}

static void put_file_state(struct buffer *out, const struct file_state *state)
{
    buffer_put_u32(out, state->mode);
    if (!state->mode)
        return;
    buffer_put_u32(out, state->uid);
    buffer_put_u32(out, state->gid);
    buffer_put_u64(out, state->inode);
    buffer_put_u64(out, state->size_bytes);
    stored_put_time(out, state->modified);
    stored_put_time(out, state->changed);
}

static void get_file_state(struct cursor *bytes, struct file_state *state)
{
    state->mode = cursor_u32(bytes);
    if (!state->mode)
        return;
    state->uid = cursor_u32(bytes);
    state->gid = cursor_u32(bytes);
    state->inode = cursor_u64(bytes);
    state->size_bytes = cursor_u64(bytes);
    state->modified = stored_get_time(bytes);
    state->changed = stored_get_time(bytes);
}

void changes_put(struct buffer *out, const struct changes *changes)
{
    buffer_put_u32(out, (uint32_t)changes->count);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        buffer_put_u8(out, change->root);
        buffer_put_string(out, change->path);
        put_file_state(out, &change->base);
        put_file_state(out, &change->staged);
        buffer_put_u8(out, change->seen_conflict);
        buffer_put_u8(out, change->too_deep * STORED_TOO_DEEP | change->unsealed * STORED_UNSEALED |
                               change->xattrs_changed * STORED_XATTRS_CHANGED |
                               change->xattrs_copied * STORED_XATTRS_COPIED | change->placeholder * STORED_PLACEHOLDER);
        buffer_put_u8(out, change->swap_order);
        buffer_put_u8(out, change->has_index_digest);
        buffer_add(out, change->index_digest, change->has_index_digest ? SHA256_BYTES : 0);
    }
}

static bool is_plain_path(const char *path)
{
    char copy[PATH_MAX];
    char *rest = copy;
    if (!text_print(copy, sizeof(copy), "%s", path))
        return false;
    while (rest)
        if (!tree_name_is_plain(strsep(&rest, "/")))
            return false;
    return true;
}

static bool change_get(struct cursor *bytes, size_t root_count, struct change *change)
{
    change->root = cursor_u8(bytes);
    change->path = (char *)cursor_string(bytes);
    get_file_state(bytes, &change->base);
    get_file_state(bytes, &change->staged);
    change->seen_conflict = cursor_u8(bytes);
    uint8_t flags = cursor_u8(bytes);
    change->too_deep = flags & STORED_TOO_DEEP;
    change->unsealed = flags & STORED_UNSEALED;
    change->xattrs_changed = flags & STORED_XATTRS_CHANGED;
    change->xattrs_copied = flags & STORED_XATTRS_COPIED;
    change->placeholder = flags & STORED_PLACEHOLDER;
    change->swap_order = cursor_u8(bytes);
    change->has_index_digest = cursor_u8(bytes);
    const void *digest = change->has_index_digest ? cursor_bytes(bytes, SHA256_BYTES) : NULL;
    if (digest)
        memcpy(change->index_digest, digest, SHA256_BYTES);
    return !bytes->failed && change->root < root_count && change->seen_conflict <= CONFLICT_FILLED &&
           is_plain_path(change->path);
}

int changes_get(struct cursor *bytes, size_t root_count, struct changes *changes, cordon_error *error)
{
    int status = 0;
    for (uint32_t left = cursor_u32(bytes); status == 0 && left > 0 && !bytes->failed; left--) {
        struct change change = { 0 };
        if (!change_get(bytes, root_count, &change) ||
            (changes->count && compare_changes(&changes->items[changes->count - 1], &change) >= 0))
            bytes->failed = true;
        else
            status = changes_add(changes, &change, error);
    }
    return bytes->failed ? fail(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged") : status;
}
