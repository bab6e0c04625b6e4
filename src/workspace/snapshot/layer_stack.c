#include "workspace/snapshot/layer_stack.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/tree_capture.h"
#include "store/snapshot/layers.h"

#include <fcntl.h>
#include <string.h>

int layer_stack_add(struct layer_stack *stack, int folder)
{
    if (folder >= 0 && stack->count == STACK_MAX_FOLDERS) {
        close_fd(&folder);
        errno = E2BIG;
    }
    return folder < 0 ? -1 : (stack->folders[stack->count++] = folder);
}

int layer_stack_add_layers(struct layer_stack *stack, int layers, const struct snapshot_layer *list, size_t count)
{
    while (count--)
        if (layer_stack_add(stack, layers_open_tree(layers, list[count].id)) < 0)
            return -1;
    return 0;
}

void layer_stack_close(struct layer_stack *stack)
{
    while (stack->count)
        close_fd(&stack->folders[--stack->count]);
}

/* 0 for what is left out, or has gone since it was listed. */
static mode_t type_of(const struct layer_stack *stack, int dir, const struct dirent *entry)
{
    struct stat status = { .st_mode = DTTOIF(entry->d_type) };
    if (entry->d_type == DT_UNKNOWN && fstatat(dir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : S_IFREG; /* the failure comes again when it is read */
    mode_t type = status.st_mode & S_IFMT;
    /* Where an upper layer has a socket, what lay beneath it is gone. */
    if (type == S_IFCHR || type == S_IFSOCK || type == S_IFBLK)
        return stack->is_plain ? 0 : S_IFCHR;
    return type;
}

static int list_layer(const struct layer_stack *stack, size_t layer, struct stack_listing *listing)
{
    AUTO_CLOSEDIR DIR *folder = listing_open(stack->folders[layer], ".");
    for (const struct dirent *found; folder && (errno = 0, found = listing_next(folder));) {
        mode_t type = type_of(stack, dirfd(folder), found);
        if (!type)
            continue;
        struct stack_entry *entry = array_append(&listing->entries, &listing->count, sizeof(*entry));
        if (!entry || !(entry->name = strdup(found->d_name)))
            return -1;
        entry->type = type;
        entry->layer = layer;
    }
    return folder && errno == 0 ? 0 : -1;
}

static int compare_entries(const void *left, const void *right)
{
    const struct stack_entry *a = left;
    const struct stack_entry *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->layer > b->layer) - (a->layer < b->layer);
}

int layer_stack_list(const struct layer_stack *stack, struct stack_listing *listing)
{
    for (size_t layer = 0; layer < stack->count; layer++)
        if (list_layer(stack, layer, listing) < 0)
            return -1;
    if (listing->count)
        qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_entries);
    size_t kept = 0;
    for (size_t i = 0; i < listing->count; i++) {
        if (kept && strcmp(listing->entries[kept - 1].name, listing->entries[i].name) == 0)
            free(listing->entries[i].name);
        else
            listing->entries[kept++] = listing->entries[i];
    }
    listing->count = kept;
    return 0;
}

void stack_listing_free(struct stack_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (struct stack_listing){ 0 };
}

/* Anything but a folder ends the merge, as an opaque folder does. */
int layer_stack_enter(const struct layer_stack *stack, const char *name, struct layer_stack *inner)
{
    inner->is_plain = stack->is_plain;
    for (size_t layer = 0; layer < stack->count && !inner->is_opaque; layer++) {
        int folder = open_folder(stack->folders[layer], name);
        if (folder < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
            return -1;
        if (folder >= 0)
            inner->folders[inner->count++] = folder;
        inner->is_opaque = folder < 0 ? errno != ENOENT : !stack->is_plain && tree_capture_is_opaque(folder);
    }
    return 0;
}

static int locate_name(const struct layer_stack *stack, const char *name, struct stat *status)
{
    errno = ENOENT;
    for (size_t layer = 0; layer < stack->count && errno == ENOENT; layer++) {
        if (fstatat(stack->folders[layer], name, status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        errno = ENOENT;
        return S_ISCHR(status->st_mode) ? -1 : fcntl(stack->folders[layer], F_DUPFD_CLOEXEC, 0);
    }
    return -1;
}

int layer_stack_locate(const struct layer_stack *stack, const char *path, struct stat *status)
{
    AUTO(layer_stack_close) struct layer_stack reached = { 0 };
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1, stack = &reached) {
        AUTO_FREE char *name = strndup(path, (size_t)(slash - path));
        struct layer_stack inner = { 0 };
        bool failed = !name || layer_stack_enter(stack, name, &inner) < 0;
        layer_stack_close(&reached);
        reached = inner;
        if (failed)
            return -1;
    }
    return locate_name(stack, path, status);
}
