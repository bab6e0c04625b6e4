#include "providers/common/image_mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "protocol/gate.h"

#include <fcntl.h>
#include <string.h>

struct maker {
    struct layout *layout;
    const struct layout_request *request;
    const struct view *view;
    cordon_error *error;
};

bool layout_comes_with_image(const struct entry *entry)
{
    if (entry->origin == ORIGIN_PRIVATE)
        return entry->kind != ENTRY_PRIVATE && (path_within(entry->path, "/dev") || path_within(entry->path, "/proc"));
    if (entry->origin == ORIGIN_GENERATED)
        return !entry->writable;
    return entry->origin == ORIGIN_SYSTEM || entry->origin == ORIGIN_TOOLCHAIN;
}

static bool needs_place(const struct view *view, const struct entry *entry);

/* The entry that this one lies in; NULL for the image itself. */
static const struct entry *holder_of(const struct view *view, const struct entry *entry)
{
    do
        entry = view_parent(view, entry);
    while (entry && (layout_comes_with_image(entry) || (entry->idle && !needs_place(view, entry))));
    return entry;
}

static bool is_made_up_folder(const struct entry *entry)
{
    return entry && (entry->kind == ENTRY_FOLDER || (entry->kind == ENTRY_HIDDEN && S_ISDIR(entry->mode)));
}

static bool is_link(const struct entry *entry)
{
    return entry->kind == ENTRY_LINK || S_ISLNK(entry->mode);
}

static bool needs_place(const struct view *view, const struct entry *entry)
{
    const struct entry *holder = holder_of(view, entry);
    if (layout_comes_with_image(entry))
        return false;
    if (entry->kind == ENTRY_HIDDEN)
        return holder ? holder->kind == ENTRY_BIND : entry->origin == ORIGIN_DENY;
    return !is_link(entry) || is_made_up_folder(holder);
}

static bool is_put_back(const struct plan *plan, const struct entry *link)
{
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (text_equal(plan->guarded[i].path, link->source) && plan->guarded[i].set_aside)
            return true;
    /* A stage's protected paths are never committed. */
    return plan->policy->stage && path_within(link->path, plan->workspace);
}

bool layout_leaves_link_loose(const struct plan *plan)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && is_link(entry) && !is_put_back(plan, entry))
            return true;
    return false;
}

/* Takes `item`. Jansson refuses a string that is not UTF-8, and so would the engine. */
static int append(const struct maker *maker, json_t *list, json_t *item, const char *path)
{
    if (json_array_append_new(list, item) < 0)
        return fail(maker->error, CORDON_ERROR_UNAVAILABLE, "a container cannot mount '%s', whose path is not UTF-8",
                    path);
    return 0;
}

static int add_bind(const struct maker *maker, const char *source, const char *target, bool writable)
{
    json_t *mount =
        json_pack("{ss ss ss sb}", "kind", "bind", "source", source, "target", target, "writable", writable);
    return append(maker, maker->layout->mounts, mount, source);
}

static int add_private(const struct maker *maker, const char *target, mode_t mode)
{
    json_t *mount = json_pack("{ss ss si}", "kind", "private", "target", target, "mode", (int)mode);
    return append(maker, maker->layout->mounts, mount, target);
}

static int add_check(const struct maker *maker, const char *path, const struct entry *seen)
{
    json_t *check = json_pack("{ss sI sI}", "path", path, "device", (json_int_t)(seen ? seen->device : 0), "inode",
                              (json_int_t)(seen ? seen->inode : 0));
    return append(maker, maker->layout->checks, check, path);
}

static bool has_mount(const struct maker *maker, const char *target)
{
    for (size_t i = 0; i < json_array_size(maker->layout->mounts); i++)
        if (text_equal(json_member_text(json_array_get(maker->layout->mounts, i), "target"), target))
            return true;
    return false;
}

static bool next_source(const struct maker *maker, char out[PATH_MAX])
{
    return text_print(out, PATH_MAX, "%s/%zu", maker->request->folder, json_array_size(maker->layout->mounts));
}

static int make_file(const char *path, const char *contents, mode_t mode)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, contents, strlen(contents)) < 0 ? -1 : fchmod(fd, mode);
}

static int add_file(const struct maker *maker, const char *target, const char *contents, mode_t mode)
{
    char source[PATH_MAX];
    if (has_mount(maker, target))
        return 0;
    if (!contents)
        return fail_memory(maker->error);
    if (!next_source(maker, source) || make_file(source, contents, mode) < 0)
        return fail_errno(maker->error, "make the container's '%s'", target);
    return add_bind(maker, source, target, false);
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
static int add_made_up_folder(const struct maker *maker, const struct entry *folder)
{
    const struct view *view = maker->view;
    char source[PATH_MAX];
    char path[PATH_MAX];
    mode_t mode = folder->kind == ENTRY_FOLDER ? 0755 : 0; /* gVisor would say EACCES before EROFS */
    bool made = next_source(maker, source) && mkdir(source, 0700) == 0;
    for (const struct entry *entry = folder + 1; made && entry < view->entries + view->count; entry++) {
        if (!path_within(entry->path, folder->path) || holder_of(view, entry) != folder || !needs_place(view, entry))
            continue;
        made = path_join(path, source, path_relative(entry->path, folder->path)) && make_mount_point(entry, path) == 0;
        mode |= 0111;
    }
    if (!made || chmod(source, mode) < 0)
        return fail_errno(maker->error, "make the container's '%s'", folder->path);
    return add_bind(maker, source, folder->path, false);
}

/* The engine would make the folders on the way to a mount as root, and so close ~/.cache for a grant beneath it. */
static int open_way(const struct maker *maker, const struct entry *holder, const char *path)
{
    char folder[PATH_MAX];
    int status = 0;
    for (const char *at = path_relative(path, holder->path); status == 0 && (at = strchr(at, '/')); at++) {
        text_print(folder, sizeof(folder), "%.*s", (int)(at - path), path);
        status = has_mount(maker, folder) ? 0 : add_private(maker, folder, 0755);
    }
    return status;
}

static int prepare_place(const struct maker *maker, const struct entry *entry)
{
    const struct entry *holder = holder_of(maker->view, entry);
    char behind[PATH_MAX];
    if (strcmp(entry->path, "/") == 0)
        return fail(maker->error, CORDON_ERROR_UNAVAILABLE,
                    "a container's root is its image, so '/' cannot be granted or denied: use --mount /:/host");
    if (holder && holder->kind == ENTRY_PRIVATE && !(holder->mode & S_ISVTX))
        return open_way(maker, holder, entry->path);
    if (!holder || !entry_source_of(holder, entry->path, behind) || text_equal(behind, entry->source))
        return 0;
    return add_check(maker, behind, entry->kind == ENTRY_HIDDEN ? entry : NULL);
}

static int add_seed(const struct maker *maker, const struct entry *entry)
{
    const struct entry *holder = holder_of(maker->view, entry);
    struct strings *seeds = entry->kind == ENTRY_LINK ? &maker->layout->initial_links : &maker->layout->initial_files;
    if (layout_comes_with_image(entry) || !holder || holder->kind != ENTRY_PRIVATE)
        return 0;
    strings_add(seeds, entry->path);
    strings_add(seeds, entry->source);
    return seeds->failed ? fail_memory(maker->error) : open_way(maker, holder, entry->path);
}

static int add_entry(const struct maker *maker, const struct entry *entry)
{
    if (entry->kind == ENTRY_LINK || entry->kind == ENTRY_FILE)
        return add_seed(maker, entry);
    if (!needs_place(maker->view, entry) || is_link(entry))
        return 0;
    int status = prepare_place(maker, entry);
    if (status < 0)
        return status;
    if (is_made_up_folder(entry))
        return add_made_up_folder(maker, entry);
    if (entry->kind == ENTRY_HIDDEN)
        return add_file(maker, entry->path, "", 0);
    if (entry->kind == ENTRY_PRIVATE)
        return add_private(maker, entry->path, entry->mode & S_ISVTX ? 01777 : 0700);
    if ((status = add_check(maker, entry->source, entry)) < 0)
        return status;
    if (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        return append(maker, maker->layout->mounts, json_pack("{ss ss}", "kind", "device", "target", entry->path),
                      entry->path);
    return add_bind(maker, entry->source, entry->path, entry->writable);
}

/* Of two lines for one id, the first counts. */
void layout_accounts(const struct plan *plan, const char *home, bool may_run_as_root, struct buffer *users,
                     struct buffer *groups)
{
    home = strpbrk(home, ":\n") ? "/tmp" : home;
    buffer_add_format(users, "%s:x:%u:%u:%s:%s:/bin/sh\n", plan->user, plan->uid, plan->gid, plan->user, home);
    buffer_add_format(groups, "%s:x:%u:\n", plan->gid ? plan->user : "root", plan->gid);
    if (plan->uid != 0 && may_run_as_root)
        buffer_add_format(users, "%s:x:0:0:%s:%s:/bin/sh\n", plan->user, plan->user, home);
    else if (plan->uid != 0)
        buffer_add_text(users, "root:x:0:0:root:/root:/bin/sh\n");
    buffer_add_text(users, "nobody:x:65534:65534:nobody:/:/bin/false\n");
    buffer_add_format(groups, "%snogroup:x:65534:\n", plan->gid ? "root:x:0:\n" : "");
}

static int add_accounts(const struct maker *maker)
{
    AUTO(buffer_free) struct buffer users = { 0 };
    AUTO(buffer_free) struct buffer groups = { 0 };
    layout_accounts(maker->request->plan, maker->layout->home, maker->request->may_run_as_root, &users, &groups);
    int status = add_file(maker, "/etc/passwd", users.failed ? NULL : users.data, 0644);
    return status < 0 ? status : add_file(maker, "/etc/group", groups.failed ? NULL : groups.data, 0644);
}

/* On the host's network, the engine supplies the host's own. */
static int add_names(const struct maker *maker)
{
    const struct plan *plan = maker->request->plan;
    if (plan->policy->net == NET_FULL)
        return 0;
    int status = add_file(maker, "/etc/hosts", LAYOUT_HOSTS, 0644);
    return status < 0 ? status : add_file(maker, "/etc/resolv.conf", plan_has_gate(plan) ? GATE_RESOLV_CONF : "", 0644);
}

static int add_guest(const struct maker *maker)
{
    char found[PATH_MAX];
    char real[PATH_MAX];
    int status = place_program(GUEST_PROGRAM, found, maker->error);
    if (status < 0)
        return status;
    if (!realpath(found, real))
        return fail_errno(maker->error, "find '%s'", found);
    return add_bind(maker, real, maker->request->guest_path, false);
}

int layout_make(struct layout *layout, const struct layout_request *request, cordon_error *error)
{
    const struct view *view = &request->plan->view;
    const struct maker maker = { layout, request, view, error };
    *layout = (struct layout){ .mounts = json_array(), .checks = json_array() };
    if (!realpath(request->plan->home, layout->home))
        text_print(layout->home, sizeof(layout->home), "%s", request->plan->home);
    int status = layout->mounts && layout->checks ? add_guest(&maker) : fail_memory(error);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = add_entry(&maker, &view->entries[i]);
    if (status == 0)
        status = add_accounts(&maker);
    return status < 0 ? status : add_names(&maker);
}

void layout_free(struct layout *layout)
{
    json_decref(layout->mounts);
    json_decref(layout->checks);
    strings_free(&layout->initial_links);
    strings_free(&layout->initial_files);
}

struct limits layout_limits(const struct plan *plan)
{
    const struct limits *stated = &plan->policy->limits;
    return (struct limits){ .memory_bytes = stated->memory_bytes ? stated->memory_bytes : IMAGE_MEMORY_BYTES,
                            .milli_cpus = stated->milli_cpus ? stated->milli_cpus : IMAGE_MILLI_CPUS,
                            .pids = stated->pids ? stated->pids : IMAGE_PIDS };
}

/* The image's variables lead to its tools. Who the command is stays Cordon's to say. */
void layout_adopt_env(const json_t *env, struct strings *adopted)
{
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *item = json_string_value(json_array_get(env, i));
        if (item && item[0] != '=' && strchr(item, '=') && !text_after(item, "HOME=") && !text_after(item, "USER=") &&
            !text_after(item, "LOGNAME="))
            strings_assign(adopted, item);
    }
}
