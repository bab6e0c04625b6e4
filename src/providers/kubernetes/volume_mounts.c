#include "providers/kubernetes/volume_mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "providers/common/image_system.h"
#include "providers/kubernetes/pod.h"
#include "workspace/transfer.h"

#include <string.h>

/* The innermost one that `path` lies in or, unless `strictly`, is. */
static struct volume_mount *find(const struct volume_mounts *mounts, const char *path, bool strictly)
{
    struct volume_mount *found = NULL;
    for (struct volume_mount *each = mounts->items; each < mounts->items + mounts->count; each++)
        if (path_within(path, each->path) && !(strictly && text_equal(path, each->path)) &&
            (!found || path_within(each->path, found->path)))
            found = each;
    return found;
}

static char *place_within(const struct volume_mount *holder, const char *path)
{
    return text_format("%s/%s", holder->place, path_relative(path, holder->path));
}

/* Takes `model.place`, or makes one up. Of two for one path, the first counts. */
static int add(struct volume_mounts *mounts, const char *path, struct volume_mount model, const char *contents,
               cordon_error *error)
{
    AUTO_FREE char *place = model.place ? model.place : text_format("%zu", mounts->count);
    const struct volume_mount *earlier = find(mounts, path, false);
    AUTO_JSON json_t *as_text = json_string(path);
    if (earlier && text_equal(earlier->path, path))
        return 0;
    if (!as_text)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a pod cannot mount '%s', whose path is not UTF-8", path);
    struct volume_mount *added = array_append(&mounts->items, &mounts->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = model;
    added->place = take_pointer(&place);
    added->path = strdup(path);
    added->contents = contents ? strdup(contents) : NULL;
    return added->path && added->place && (added->contents || model.kind != VOLUME_MOUNT_FILE) ? 0 : fail_memory(error);
}

static int add_file(struct volume_mounts *mounts, const char *path, mode_t mode, const char *contents,
                    cordon_error *error)
{
    return add(mounts, path, (struct volume_mount){ VOLUME_MOUNT_FILE, .mode = S_IFREG | mode, .read_only = true },
               contents, error);
}

/* What a tree hides is never copied, so only the image's own files need a cover. */
static int add_cover(struct volume_mounts *mounts, const struct entry *entry, cordon_error *error)
{
    if (entry->origin != ORIGIN_DENY || find(mounts, entry->path, false))
        return 0;
    if (text_equal(entry->path, "/"))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a pod's root is its image, so '/' cannot be denied");
    if (!S_ISDIR(entry->mode))
        return add_file(mounts, entry->path, 0, "", error);
    return add(mounts, entry->path,
               (struct volume_mount){ VOLUME_MOUNT_FOLDER, .mode = S_IFDIR | 0111, .read_only = true }, NULL, error);
}

static int add_entry(struct volume_mounts *mounts, const struct entry *entry, cordon_error *error)
{
    if (entry_comes_with_image(entry) || text_equal(entry->path, "/dev/shm"))
        return 0;
    if (entry->kind == ENTRY_HIDDEN)
        return add_cover(mounts, entry, error);
    if (entry->origin == ORIGIN_PARENT)
        return add(mounts, entry->path,
                   (struct volume_mount){ VOLUME_MOUNT_FOLDER, .mode = S_IFDIR | 0755, .read_only = true }, NULL,
                   error);
    if (entry->kind == ENTRY_PRIVATE)
        return add(mounts, entry->path, (struct volume_mount){ VOLUME_MOUNT_FOLDER, .mode = S_IFDIR | entry->mode },
                   NULL, error);
    if (!transfer_has_tree(mounts->plan, mounts->stage, entry))
        return 0;
    return add(mounts, entry->path, (struct volume_mount){ VOLUME_MOUNT_TREE, .mode = entry->mode, .entry = entry },
               NULL, error);
}

/* The kubelet would make a folder where nothing has arrived. */
static bool arrives(const struct volume_mounts *mounts, const struct volume_mount *holder, const char *path)
{
    while (holder->kind == VOLUME_MOUNT_READ_ONLY)
        holder = find(mounts, holder->path, true);
    int root = holder->kind == VOLUME_MOUNT_TREE ? transfer_root_number(mounts->stage, holder->entry) : -1;
    return root < 0 ? holder->kind == VOLUME_MOUNT_TREE
                    : stage_includes(mounts->stage, (size_t)root, path_relative(path, holder->path));
}

static int add_read_only_parts(struct volume_mounts *mounts, cordon_error *error)
{
    AUTO(strings_free) struct strings paths = { 0 };
    transfer_read_only(mounts->plan, mounts->stage, &paths);
    int status = paths.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++) {
        const char *path = paths.items[i];
        struct volume_mount *holder = find(mounts, path, false);
        if (holder && text_equal(holder->path, path)) {
            holder->read_only = true;
        } else if (holder && !holder->read_only && arrives(mounts, holder, path)) {
            const struct volume_mount part = { VOLUME_MOUNT_READ_ONLY, .place = place_within(holder, path),
                                               .read_only = true };
            status = part.place ? add(mounts, path, part, NULL, error) : fail_memory(error);
        }
    }
    return status;
}

static int add_system_files(struct volume_mounts *mounts, cordon_error *error)
{
    AUTO(strings_free) struct strings files = { 0 };
    image_system_add_accounts(&files,
                              &(struct image_account){ mounts->user, mounts->home, mounts->uid, mounts->gid, false });
    image_system_add_resolver(&files, mounts->plan);
    int status = files.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < files.count; i += 2)
        status = add_file(mounts, files.items[i], 0644, files.items[i + 1], error);
    return status;
}

int volume_mounts_make(struct volume_mounts *mounts, cordon_error *error)
{
    const struct view *view = &mounts->plan->view;
    int status = 0;
    image_system_home(mounts->plan, mounts->home);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = add_entry(mounts, &view->entries[i], error);
    if (status == 0)
        status = add_system_files(mounts, error);
    return status < 0 ? status : add_read_only_parts(mounts, error);
}

static int send_request(struct files_link *loader, enum pod_request type, const char *place, mode_t mode,
                        const char *text, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!place)
        return fail_memory(error);
    buffer_put_string(&body, place);
    buffer_put_u32(&body, mode);
    buffer_put_string(&body, text);
    return files_send_body(loader, type, &body, error);
}

static int load_mount(const struct volume_mounts *mounts, const struct volume_mount *mount, struct files_link *loader,
                      cordon_error *error)
{
    const struct volume_mount *holder = find(mounts, mount->path, true);
    AUTO_FREE char *point = holder ? place_within(holder, mount->path) : NULL;
    int status = holder ? send_request(loader, POD_PLACE, point, mount->mode, NULL, error) : 0;
    if (status < 0)
        return status;
    if (mount->kind == VOLUME_MOUNT_FILE)
        return send_request(loader, POD_FILE, mount->place, mount->mode & 07777, mount->contents, error);
    if (mount->kind == VOLUME_MOUNT_FOLDER)
        return send_request(loader, POD_FOLDER, mount->place, (mount->mode & 07777) | S_IRWXU, NULL, error);
    status = send_request(loader, POD_TREE, mount->place, 0, NULL, error);
    const struct stage *stage = transfer_stage_of(mounts->stage, mounts->grants, mount->entry);
    return status < 0 ? status : transfer_send_tree(loader, mounts->plan, stage, mount->entry, error);
}

/* Links and files can be made only in a folder of the sandbox's own. */
static int load_initial_file(const struct volume_mounts *mounts, const struct entry *entry, struct files_link *loader,
                             cordon_error *error)
{
    const struct volume_mount *holder = find(mounts, entry->path, true);
    if ((entry->kind != ENTRY_LINK && entry->kind != ENTRY_FILE) || entry_comes_with_image(entry) || !holder ||
        holder->kind != VOLUME_MOUNT_FOLDER)
        return 0;
    AUTO_FREE char *place = place_within(holder, entry->path);
    return send_request(loader, entry->kind == ENTRY_LINK ? POD_LINK : POD_FILE, place, 0644, entry->source, error);
}

int volume_mounts_load(const struct volume_mounts *mounts, struct files_link *loader, cordon_error *error)
{
    const struct view *view = &mounts->plan->view;
    const struct volume_mount *end = mounts->items + mounts->count;
    int status = send_request(loader, POD_FILE, POD_PROGRAMS "/" CLOSED_LOG, 0, "", error);
    if (status == 0)
        status = send_request(loader, POD_MODE, POD_PROGRAMS "/" CLOSED_FOLDER, 0, NULL, error);
    for (const struct volume_mount *each = mounts->items; status == 0 && each < end; each++)
        status = each->kind == VOLUME_MOUNT_READ_ONLY ? 0 : load_mount(mounts, each, loader, error);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = load_initial_file(mounts, &view->entries[i], loader, error);
    for (const struct volume_mount *each = mounts->items; status == 0 && each < end; each++)
        if (each->kind == VOLUME_MOUNT_FOLDER && each->read_only)
            status = send_request(loader, POD_MODE, each->place, each->mode & 07777, NULL, error);
    if (status < 0 || (status = files_send(loader, POD_LOADED, NULL, 0, error)) < 0)
        return status;
    return files_expect(loader, FILES_DONE, error);
}

const char *volume_mounts_place_of(const struct volume_mounts *mounts, const char *path)
{
    const struct volume_mount *found = find(mounts, path, false);
    return found && found->kind == VOLUME_MOUNT_TREE && text_equal(found->path, path) ? found->place : NULL;
}

void volume_mounts_free(struct volume_mounts *mounts)
{
    for (struct volume_mount *each = mounts->items; each < mounts->items + mounts->count; each++) {
        free(each->path);
        free(each->place);
        free(each->contents);
    }
    free(take_pointer(&mounts->items));
    mounts->count = 0;
}
