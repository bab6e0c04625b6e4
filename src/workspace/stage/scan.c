#include "workspace/stage/scan.h"

#include "base/scope.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/copy_scan.h"
#include "workspace/stage/folder.h"
#include "workspace/stage/git_index.h"
#include "workspace/stage/overlay_scan.h"
#include "workspace/stage/seal.h"

#include <string.h>

/* Notes what the host's index listed at the start, where that can still be known. */
static void note_index(const struct stage *stage, struct change *change)
{
    struct file_state host;
    if (stage->first_index >= 0 && change->root == stage->first_index_root &&
        strcmp(change->path, stage->first_index_path) == 0) {
        change->has_index_digest = git_index_digest_of(stage->first_index, change->index_digest);
    } else if (!change->seen_conflict && file_state_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
               file_state_untouched(&change->base, &host)) {
        AUTO_CLOSE int fd = change_open_host(stage->roots, change);
        change->has_index_digest = git_index_digest_of(fd, change->index_digest);
    }
    uint8_t digest[SHA256_BYTES];
    AUTO_CLOSE int staged = change->has_index_digest ? change_open_staged(stage->roots, change) : -1;
    change->marked = git_index_digest_of(staged, digest) && memcmp(digest, change->index_digest, SHA256_BYTES) == 0;
}

static int scan_trees(struct stage *stage, bool idle, struct changes *changes, cordon_error *error)
{
    AUTO(stage_picture_close) struct stage_picture *picture = NULL;
    if (stage->kind != STAGE_KIND_OVERLAY)
        return copy_scan(stage, idle, changes, error);
    int status = stage_picture_open(stage, idle, &picture, error);
    return status < 0 ? status : overlay_scan(stage, picture, idle, changes, error);
}

static int scan(struct stage *stage, bool idle, struct changes *changes, cordon_error *error)
{
    int status = scan_trees(stage, idle, changes, error);
    if (status < 0)
        return status;
    changes_sort(changes);
    changes_drop_repeats(changes); /* a folder that is written to while it is listed can give a name twice */
    if ((status = changes_drop_unchanged_links(changes, error)) < 0)
        return status;
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        if (contents_is_git_index(change) && S_ISREG(change->base.mode) && S_ISREG(change->staged.mode))
            note_index(stage, change);
    }
    changes_drop_marked(changes);
    return 0;
}

int stage_changes(struct stage *stage, bool idle, struct changes *changes, cordon_error *error)
{
    int status = stage_load_list(stage, STAGE_CHANGES, changes, error);
    if (status != -CORDON_ERROR_NOT_FOUND && status != -CORDON_ERROR_PROTOCOL)
        return status;
    changes_free(changes);
    status = scan(stage, idle, changes, error);
    if (status == 0 && idle)
        seal_changes(stage, changes);
    return status;
}
