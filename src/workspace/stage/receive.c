#include "workspace/stage/receive.h"

#include "base/scope.h"
#include "os/file.h"
#include "protocol/tree.h"
#include "workspace/stage/copy_layer.h"
#include "workspace/stage/folder.h"

#include <fcntl.h>
#include <stdio.h>

#define ARRIVING "arriving"
#define STAGE_MAX_GROWTH_BYTES ((uint64_t)16 << 30)

enum { STAGE_MAX_GROWTH_ENTRIES = 1000 * 1000 };

/* A sparse file arrives at its full size, so a small disk inside is no bound. */
static int find_limits(const struct stage *stage, size_t root, struct tree_options *limits, cordon_error *error)
{
    AUTO_CHANGES manifest = { 0 };
    int status = stage_load_list(stage, COPY_MANIFEST, &manifest, error);
    *limits = (struct tree_options){ .max_bytes = STAGE_MAX_GROWTH_BYTES,
                                     .max_entries = STAGE_MAX_GROWTH_ENTRIES,
                                     .spares_disk = true };
    for (const struct change *entry = manifest.items; entry < manifest.items + manifest.count; entry++) {
        limits->max_entries += entry->root == root && limits->max_entries < CHANGES_MAX_COUNT;
        limits->max_bytes += entry->root == root && S_ISREG(entry->base.mode) ? entry->base.size_bytes : 0;
    }
    return status;
}

static int receive_file(const struct stage *stage, int layer, struct files_link *link,
                        const struct tree_options *limits, cordon_error *error)
{
    AUTO_CLOSE int dir = open_folder(layer, ARRIVING);
    struct file_state file;
    if (dir < 0)
        return state_folder_fail(error, "make room for the sandbox's changes");
    int status = tree_receive(link, dir, stage->only_file, stage->shown_at, limits, error);
    if (status >= 0 && (file_state_at(dir, stage->only_file, &file) < 0 || !S_ISREG(file.mode)))
        return fail(error, CORDON_ERROR_PROTOCOL, "'%s' came back as something other than a file", stage->shown_at);
    return status;
}

int stage_receive(struct stage *stage, size_t root, struct files_link *link, cordon_error *error)
{
    AUTO_CLOSE int layer = open_folder(stage->dir, stage_layer_path(root, "").text);
    struct tree_options limits;
    if (layer < 0 || remove_tree(layer, ARRIVING) < 0 || mkdirat(layer, ARRIVING, 0700) < 0)
        return state_folder_fail(error, "make room for the sandbox's changes");
    int status = find_limits(stage, root, &limits, error);
    if (status == 0)
        status = stage->only_file ? receive_file(stage, layer, link, &limits, error)
                                  : tree_receive(link, layer, ARRIVING, stage->roots[root].path, &limits, error);
    if (status < 0) {
        remove_tree(layer, ARRIVING);
        return status;
    }
    if (remove_tree(layer, STAGE_TREE) < 0 || renameat(layer, ARRIVING, layer, STAGE_TREE) < 0)
        return state_folder_fail(error, "keep the sandbox's changes");
    stage->written_here = true;
    return 0;
}
