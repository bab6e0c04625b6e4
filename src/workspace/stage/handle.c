#include "workspace/stage/handle.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

struct stage *stage_new(cordon_error *error)
{
    struct stage *stage = malloc(sizeof(*stage));
    if (stage)
        *stage = (struct stage){ .stages = -1, .dir = -1, .description = -1, .first_index = -1 };
    else
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return stage;
}

void stage_free(struct stage *stage)
{
    if (!stage)
        return;
    for (size_t i = 0; i < stage->root_count; i++) {
        free(stage->roots[i].path);
        free(stage->layers[i]);
        close_fd(&stage->roots[i].host);
    }
    strings_free(&stage->protected);
    strings_free(&stage->unprotected);
    strings_free(&stage->hidden);
    guard_setup_free(&stage->rules);
    free(stage->shown_at);
    free(stage->only_file);
    free(stage->folder);
    free(stage->first_index_path);
    /* A child that another thread has just forked shares these, so closing alone might not drop their locks. */
    flock(stage->description, LOCK_UN);
    flock(stage->dir, LOCK_UN);
    close_fd(&stage->first_index);
    close_fd(&stage->description);
    close_fd(&stage->dir);
    close_fd(&stage->stages);
    free(stage);
}

struct stage_path stage_layer_path(size_t root, const char *name)
{
    struct stage_path path;
    text_print(path.text, sizeof(path.text), "%zu/%s", root, name);
    return path;
}

/* A device's number may change at a reboot and an inode's may be used again, so the birth time tells folders apart. */
static int open_root(struct change_root *root, struct stage_root_id *id)
{
    struct file_birth birth;
    close_fd(&root->host);
    root->host = open(root->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->host < 0 || filesystem_birth(root->host, "", &birth) < 0)
        return -1;
    *id = (struct stage_root_id){ birth.inode, birth.time };
    return 0;
}

int stage_add_root(struct stage *stage, const char *path, cordon_error *error)
{
    size_t index = stage->root_count++;
    struct change_root *root = &stage->roots[index];
    *root = (struct change_root){ .path = strdup(path), .host = -1, .staged_dir = -1 };
    return !root->path || open_root(root, &stage->root_ids[index]) < 0 ? fail_errno(error, "stage '%s'", path) : 0;
}

int stage_find_roots(struct stage *stage, cordon_error *error)
{
    for (size_t i = 0; i < stage->root_count; i++) {
        struct change_root *root = &stage->roots[i];
        const struct stage_root_id *known = &stage->root_ids[i];
        struct stage_root_id found = { 0 };
        int status = open_root(root, &found);
        if (status < 0 && errno != ENOENT && errno != ENOTDIR)
            return fail_errno(error, "open '%s'", root->path);
        if (status < 0 || found.inode != known->inode || file_time_compare(found.born, known->born) != 0)
            return fail(error, CORDON_ERROR_CONFLICT,
                        "the workspace%s '%s' has been moved, removed or replaced; move it back to use stage %s, which "
                        "is kept",
                        i == 0 ? "" : "'s repository", root->path, stage->id);
    }
    return 0;
}

void stage_attach_trees(struct stage *stage)
{
    for (size_t i = 0; i < stage->root_count; i++) {
        struct change_root *root = &stage->roots[i];
        root->staged_dir = stage->dir;
        text_print(root->staged_name, sizeof(root->staged_name), "%s", stage_layer_path(i, STAGE_TREE).text);
    }
}

void stage_name_first_index(struct stage *stage)
{
    char pointer[PATH_MAX] = "";
    if (stage->first_index_path)
        return;
    stage->first_index_root = (uint8_t)(stage->root_count - 1);
    if (stage->root_count > 1)
        file_read_line(stage->roots[0].host, ".git", pointer, sizeof(pointer));
    const char *worktree = strstr(pointer, "/worktrees/") ? path_name(pointer) : NULL;
    stage->first_index_path =
        worktree ? text_format("worktrees/%s/index", worktree) : strdup(stage->root_count > 1 ? "index" : ".git/index");
}

void stage_add_areas(struct stage *stage, bool is_workspace)
{
    for (size_t i = 0; i < stage->rules.area_count; i++)
        free(stage->rules.areas[i].path);
    free(take_pointer(&stage->rules.areas));
    stage->rules.area_count = 0;
    for (size_t i = 0; i < stage->root_count; i++)
        guard_setup_add_area(&stage->rules, stage->roots[i].path, i == 0 && is_workspace ? AREA_WORKSPACE : AREA_GRANT);
}

bool stage_includes(const struct stage *stage, size_t root, const char *path)
{
    if (stage->only_file)
        return text_equal(path, stage->only_file);
    for (size_t i = 0; i < stage->hidden.count; i++) {
        const char *hidden = path_relative(stage->hidden.items[i], stage->roots[root].path);
        if (hidden && path_within(path, hidden))
            return false;
    }
    return true;
}

const char *change_label(const struct stage *stage, const struct change *change, char out[2 * PATH_MAX])
{
    if (change->root == 0)
        return change->path;
    text_print(out, (size_t)2 * PATH_MAX, "%s/%s", stage->roots[change->root].path, change->path);
    return out;
}
