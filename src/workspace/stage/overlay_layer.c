#include "workspace/stage/overlay_layer.h"

#include "os/overlay.h"

#include <fcntl.h>
#include <unistd.h>

/* Root works in another user's tree as that user, who must then own the layer too. */
static int chown_layer(const struct stage *stage, size_t root, const char *name, const struct stat *host)
{
    bool foreign = geteuid() == 0 && (host->st_uid != 0 || host->st_gid != getegid());
    return foreign ? fchownat(stage->dir, stage_layer_path(root, name).text, host->st_uid, host->st_gid, 0) : 0;
}

int overlay_layer_make(const struct stage *stage, size_t root, cordon_error *error)
{
    /* The overlay's top takes its mode from the upper layer's. */
    struct stat host;
    struct stage_path tree = stage_layer_path(root, STAGE_TREE);
    if (fstat(stage->roots[root].host, &host) < 0 ||
        mkdirat(stage->dir, stage_layer_path(root, STAGE_WORK).text, 0700) < 0 ||
        mkdirat(stage->dir, tree.text, 0700) < 0 || chown_layer(stage, root, "", &host) < 0 ||
        chown_layer(stage, root, STAGE_WORK, &host) < 0 || chown_layer(stage, root, STAGE_TREE, &host) < 0 ||
        fchmodat(stage->dir, tree.text, host.st_mode & ALLPERMS, 0) < 0)
        return state_folder_fail(error, "make the stage");
    return 0;
}

const char *stage_overlay_obstacle(const struct stage *stage)
{
    const char *paths[STAGE_MAX_ROOTS] = { NULL };
    struct stat top;
    if (!overlay_can_store_in(stage->dir))
        return "the state folder's file system cannot hold an overlay (CORDON_STATE_DIR can name another)";
    for (size_t i = 0; geteuid() != 0 && i < stage->root_count; i++)
        if (fstat(stage->roots[i].host, &top) == 0 && (top.st_uid != geteuid() || top.st_gid != getegid()))
            return "the workspace belongs to another user or group, whose files an overlay cannot write";
    for (size_t i = 0; i < stage->root_count; i++) {
        if (overlay_lower_has_acl(stage->roots[i].host))
            return "the workspace has an ACL, and an overlay cannot write a file whose ACL names another user or group";
        paths[i] = stage->roots[i].path;
    }
    return overlay_lower_has_mounts(paths, stage->root_count) ? "another file system is mounted inside the workspace"
                                                              : NULL;
}
