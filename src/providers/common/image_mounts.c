#include "providers/common/image_mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "providers/common/image_system.h"

#include <fcntl.h>
#include <string.h>

struct builder {
    struct image_mounts *mounts;
    const struct image_mounts_request *request;
    const struct view *view;
    cordon_error *error;
};

static bool needs_mount_point(const struct view *view, const struct entry *entry);

/* The entry that this one is mounted in; NULL for the image itself. */
static const struct entry *parent_mount_of(const struct view *view, const struct entry *entry)
{
    do
        entry = view_parent(view, entry);
    while (entry && (entry_comes_with_image(entry) || (entry->idle && !needs_mount_point(view, entry))));
    return entry;
}

static bool is_generated_folder(const struct entry *entry)
{
    return entry && (entry->kind == ENTRY_FOLDER || (entry->kind == ENTRY_HIDDEN && S_ISDIR(entry->mode)));
}

static bool is_link(const struct entry *entry)
{
    return entry->kind == ENTRY_LINK || S_ISLNK(entry->mode);
}

static bool needs_mount_point(const struct view *view, const struct entry *entry)
{
    const struct entry *parent = parent_mount_of(view, entry);
    if (entry_comes_with_image(entry))
        return false;
    if (entry->kind == ENTRY_HIDDEN)
        return parent ? parent->kind == ENTRY_BIND : entry->origin == ORIGIN_DENY;
    return !is_link(entry) || is_generated_folder(parent);
}

static bool is_restored_by_audit(const struct plan *plan, const struct entry *link)
{
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (text_equal(plan->guarded[i].path, link->source) && plan->guarded[i].set_aside)
            return true;
    /* A stage's protected paths are never committed. */
    return plan->policy->stage && path_within(link->path, plan->workspace);
}

bool image_mounts_leave_link_unprotected(const struct plan *plan)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && is_link(entry) && !is_restored_by_audit(plan, entry))
            return true;
    return false;
}

/* Takes `item`. Jansson refuses a string that is not UTF-8, and so would the engine. */
static int append(const struct builder *builder, json_t *list, json_t *item, const char *path)
{
    if (json_array_append_new(list, item) < 0)
        return fail(builder->error, CORDON_ERROR_UNAVAILABLE, "a container cannot mount '%s', whose path is not UTF-8",
                    path);
    return 0;
}

static int add_bind(const struct builder *builder, const char *source, const char *target, bool writable)
{
    json_t *mount =
        json_pack("{ss ss ss sb}", "kind", "bind", "source", source, "target", target, "writable", writable);
    return append(builder, builder->mounts->list, mount, source);
}

static int add_private(const struct builder *builder, const char *target, mode_t mode)
{
    json_t *mount = json_pack("{ss ss si}", "kind", "private", "target", target, "mode", (int)mode);
    return append(builder, builder->mounts->list, mount, target);
}

static int add_check(const struct builder *builder, const char *path, const struct entry *seen)
{
    json_t *check = json_pack("{ss sI sI}", "path", path, "device", (json_int_t)(seen ? seen->device : 0), "inode",
                              (json_int_t)(seen ? seen->inode : 0));
    return append(builder, builder->mounts->checks, check, path);
}

static bool has_mount(const struct builder *builder, const char *target)
{
    for (size_t i = 0; i < json_array_size(builder->mounts->list); i++)
        if (text_equal(json_member_text(json_array_get(builder->mounts->list, i), "target"), target))
            return true;
    return false;
}

static bool next_source(const struct builder *builder, char out[PATH_MAX])
{
    return text_print(out, PATH_MAX, "%s/%zu", builder->request->folder, json_array_size(builder->mounts->list));
}

static int make_file(const char *path, const char *contents, mode_t mode)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, contents, strlen(contents)) < 0 ? -1 : fchmod(fd, mode);
}

static int add_file(const struct builder *builder, const char *target, const char *contents, mode_t mode)
{
    char source[PATH_MAX];
    if (has_mount(builder, target))
        return 0;
    if (!next_source(builder, source) || make_file(source, contents, mode) < 0)
        return fail_errno(builder->error, "make the container's '%s'", target);
    return add_bind(builder, source, target, false);
}

static int make_mount_point(const struct entry *entry, const char *path)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    if (!S_ISDIR(entry->mode))
        path_to_parent(folder);
    if (make_folders(folder, 0755) < 0)
        return -1;
    if (entry->kind == ENTRY_LINK)
        return symlink(entry->source, path);
    return S_ISDIR(entry->mode) ? 0 : make_file(path, "", 0);
}

/* It is read-only from the start, so it must come with a place for everything that is mounted in it. */
static int add_generated_folder(const struct builder *builder, const struct entry *folder)
{
    const struct view *view = builder->view;
    char source[PATH_MAX];
    char path[PATH_MAX];
    mode_t mode = folder->kind == ENTRY_FOLDER ? 0755 : 0; /* gVisor would say EACCES before EROFS */
    bool made = next_source(builder, source) && mkdir(source, 0700) == 0;
    for (const struct entry *entry = folder + 1; made && entry < view->entries + view->count; entry++) {
        if (!path_within(entry->path, folder->path) || parent_mount_of(view, entry) != folder ||
            !needs_mount_point(view, entry))
            continue;
        made = path_join(path, source, path_relative(entry->path, folder->path)) && make_mount_point(entry, path) == 0;
        mode |= 0111;
    }
    if (!made || chmod(source, mode) < 0)
        return fail_errno(builder->error, "make the container's '%s'", folder->path);
    return add_bind(builder, source, folder->path, false);
}

/* The engine would make the folders on the way to a mount as root, and so close ~/.cache for a grant beneath it. */
static int add_parent_folders(const struct builder *builder, const struct entry *parent, const char *path)
{
    char folder[PATH_MAX];
    int status = 0;
    for (const char *at = path_relative(path, parent->path); status == 0 && (at = strchr(at, '/')); at++) {
        text_print(folder, sizeof(folder), "%.*s", (int)(at - path), path);
        status = has_mount(builder, folder) ? 0 : add_private(builder, folder, 0755);
    }
    return status;
}

/* Its copy has a placeholder for each hidden file, and not the one that the plan saw. */
static bool is_in_stage(const struct plan *plan, const char *path)
{
    return plan->policy->stage &&
           (path_within(path, plan->workspace) || (plan->repository && path_within(path, plan->repository)));
}

static int prepare_mount_point(const struct builder *builder, const struct entry *entry)
{
    const struct entry *parent = parent_mount_of(builder->view, entry);
    char behind[PATH_MAX];
    if (strcmp(entry->path, "/") == 0)
        return fail(builder->error, CORDON_ERROR_UNAVAILABLE,
                    "a container's root is its image, so '/' cannot be granted or denied: use --mount /:/host");
    if (parent && parent->kind == ENTRY_PRIVATE && !(parent->mode & S_ISVTX) && !entry_is_kept(parent))
        return add_parent_folders(builder, parent, entry->path);
    if (!parent || !entry_source_of(parent, entry->path, behind) || text_equal(behind, entry->source))
        return 0;
    bool is_as_seen = entry->kind == ENTRY_HIDDEN && !is_in_stage(builder->request->plan, entry->path);
    return add_check(builder, behind, is_as_seen ? entry : NULL);
}

static int add_initial_file(const struct builder *builder, const struct entry *entry)
{
    const struct entry *parent = parent_mount_of(builder->view, entry);
    struct strings *initial =
        entry->kind == ENTRY_LINK ? &builder->mounts->initial_links : &builder->mounts->initial_files;
    if (entry_comes_with_image(entry) || !parent || parent->kind != ENTRY_PRIVATE || entry_is_kept(parent))
        return 0;
    strings_add(initial, entry->path);
    strings_add(initial, entry->source);
    return initial->failed ? fail_memory(builder->error) : add_parent_folders(builder, parent, entry->path);
}

static int add_entry(const struct builder *builder, const struct entry *entry)
{
    if (entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE)
        return add_initial_file(builder, entry);
    if (!needs_mount_point(builder->view, entry) || is_link(entry))
        return 0;
    int status = prepare_mount_point(builder, entry);
    if (status < 0)
        return status;
    if (is_generated_folder(entry))
        return add_generated_folder(builder, entry);
    if (entry->kind == ENTRY_HIDDEN)
        return add_file(builder, entry->path, "", 0);
    if (entry->kind == ENTRY_PRIVATE && !entry_is_kept(entry))
        return add_private(builder, entry->path, entry->mode & S_ISVTX ? 01777 : 0700);
    if ((status = add_check(builder, entry->source, entry)) < 0)
        return status;
    if (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        return append(builder, builder->mounts->list, json_pack("{ss ss}", "kind", "device", "target", entry->path),
                      entry->path);
    return add_bind(builder, entry->source, entry->path, entry->writable);
}

static int add_system_files(const struct builder *builder)
{
    const struct plan *plan = builder->request->plan;
    const struct image_account account = { plan->user, builder->mounts->home, plan->uid, plan->gid,
                                           builder->request->may_run_as_root };
    AUTO(strings_free) struct strings files = { 0 };
    image_system_add_accounts(&files, &account);
    /* On the host's network, the engine supplies the host's own. */
    if (plan->policy->net != NET_FULL)
        image_system_add_resolver(&files, plan);
    int status = files.failed ? fail_memory(builder->error) : 0;
    for (size_t i = 0; status == 0 && i < files.count; i += 2)
        status = add_file(builder, files.items[i], files.items[i + 1], 0644);
    return status;
}

static int add_guest(const struct builder *builder)
{
    char found[PATH_MAX];
    char real[PATH_MAX];
    int status = place_program(GUEST_PROGRAM, found, builder->error);
    if (status < 0)
        return status;
    if (!realpath(found, real))
        return fail_errno(builder->error, "find '%s'", found);
    return add_bind(builder, real, builder->request->guest_path, false);
}

int image_mounts_make(struct image_mounts *mounts, const struct image_mounts_request *request, cordon_error *error)
{
    const struct view *view = &request->plan->view;
    const struct builder builder = { mounts, request, view, error };
    *mounts = (struct image_mounts){ .list = json_array(), .checks = json_array() };
    image_system_home(request->plan, mounts->home);
    int status = mounts->list && mounts->checks ? add_guest(&builder) : fail_memory(error);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = add_entry(&builder, &view->entries[i]);
    return status < 0 ? status : add_system_files(&builder);
}

void image_mounts_free(struct image_mounts *mounts)
{
    json_decref(mounts->list);
    json_decref(mounts->checks);
    strings_free(&mounts->initial_links);
    strings_free(&mounts->initial_files);
}

void image_mounts_tell_guest(const struct image_mounts *mounts, struct guest_start *guest)
{
    strings_add_format(&guest->env, "HOME=%s", mounts->home);
    strings_add_all(&guest->setup.initial_links, &mounts->initial_links);
    strings_add_all(&guest->setup.initial_files, &mounts->initial_files);
}
