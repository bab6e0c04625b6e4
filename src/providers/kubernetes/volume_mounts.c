#include "providers/kubernetes/volume_mounts.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/gate.h"
#include "providers/common/image_mounts.h"
#include "providers/kubernetes/pod.h"
#include "workspace/transfer.h"

#include <string.h>

/* The innermost one that `path` lies in or, unless `strictly`, is. */
static struct fitting *find(const struct fittings *fittings, const char *path, bool strictly)
{
    struct fitting *found = NULL;
    for (struct fitting *each = fittings->items; each < fittings->items + fittings->count; each++)
        if (path_within(path, each->path) && !(strictly && text_equal(path, each->path)) &&
            (!found || path_within(each->path, found->path)))
            found = each;
    return found;
}

static char *place_within(const struct fitting *holder, const char *path)
{
    return text_format("%s/%s", holder->place, path_relative(path, holder->path));
}

/* Takes `model.place`, or makes one up. Of two for one path, the first counts. */
static int add(struct fittings *fittings, const char *path, struct fitting model, const char *contents,
               cordon_error *error)
{
    AUTO_FREE char *place = model.place ? model.place : text_format("%zu", fittings->count);
    const struct fitting *earlier = find(fittings, path, false);
    AUTO_JSON json_t *as_text = json_string(path);
    if (earlier && text_equal(earlier->path, path))
        return 0;
    if (!as_text)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a pod cannot mount '%s', whose path is not UTF-8", path);
    struct fitting *added = array_append(&fittings->items, &fittings->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    *added = model;
    added->place = take_pointer(&place);
    added->path = strdup(path);
    added->contents = contents ? strdup(contents) : NULL;
    return added->path && added->place && (added->contents || model.kind != FITTING_FILE) ? 0 : fail_memory(error);
}

static int add_file(struct fittings *fittings, const char *path, mode_t mode, const char *contents, cordon_error *error)
{
    return add(fittings, path, (struct fitting){ FITTING_FILE, .mode = S_IFREG | mode, .read_only = true }, contents,
               error);
}

/* What a tree hides is never copied, so only the image's own files need a cover. */
static int add_cover(struct fittings *fittings, const struct entry *entry, cordon_error *error)
{
    if (entry->origin != ORIGIN_DENY || find(fittings, entry->path, false))
        return 0;
    if (text_equal(entry->path, "/"))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a pod's root is its image, so '/' cannot be denied");
    if (!S_ISDIR(entry->mode))
        return add_file(fittings, entry->path, 0, "", error);
    return add(fittings, entry->path, (struct fitting){ FITTING_FOLDER, .mode = S_IFDIR | 0111, .read_only = true },
               NULL, error);
}

static int add_entry(struct fittings *fittings, const struct entry *entry, cordon_error *error)
{
    if (layout_comes_with_image(entry) || text_equal(entry->path, "/dev/shm"))
        return 0;
    if (entry->kind == ENTRY_HIDDEN)
        return add_cover(fittings, entry, error);
    if (entry->origin == ORIGIN_PARENT)
        return add(fittings, entry->path, (struct fitting){ FITTING_FOLDER, .mode = S_IFDIR | 0755, .read_only = true },
                   NULL, error);
    if (entry->kind == ENTRY_PRIVATE)
        return add(fittings, entry->path, (struct fitting){ FITTING_FOLDER, .mode = S_IFDIR | entry->mode }, NULL,
                   error);
    if (!transfer_has_tree(fittings->plan, fittings->stage, entry))
        return 0;
    return add(fittings, entry->path, (struct fitting){ FITTING_TREE, .mode = entry->mode, .entry = entry }, NULL,
               error);
}

/* The kubelet would make a folder where nothing has arrived. */
static bool arrives(const struct fittings *fittings, const struct fitting *holder, const char *path)
{
    while (holder->kind == FITTING_SEAL)
        holder = find(fittings, holder->path, true);
    int root = holder->kind == FITTING_TREE ? transfer_root_number(fittings->stage, holder->entry) : -1;
    return root < 0 ? holder->kind == FITTING_TREE
                    : stage_carries(fittings->stage, (size_t)root, path_relative(path, holder->path));
}

static int add_seals(struct fittings *fittings, cordon_error *error)
{
    AUTO(strings_free) struct strings paths = { 0 };
    transfer_read_only(fittings->plan, fittings->stage, &paths);
    int status = paths.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++) {
        const char *path = paths.items[i];
        struct fitting *holder = find(fittings, path, false);
        if (holder && text_equal(holder->path, path)) {
            holder->read_only = true;
        } else if (holder && !holder->read_only && arrives(fittings, holder, path)) {
            const struct fitting seal = { FITTING_SEAL, .place = place_within(holder, path), .read_only = true };
            status = seal.place ? add(fittings, path, seal, NULL, error) : fail_memory(error);
        }
    }
    return status;
}

static int add_system_files(struct fittings *fittings, cordon_error *error)
{
    AUTO(buffer_free) struct buffer users = { 0 };
    AUTO(buffer_free) struct buffer groups = { 0 };
    const struct plan account = { .uid = fittings->uid, .gid = fittings->gid, .user = (char *)fittings->user };
    layout_accounts(&account, fittings->home, false, &users, &groups);
    const char *const files[][2] = {
        { "/etc/passwd", users.data },
        { "/etc/group", groups.data },
        { "/etc/hosts", LAYOUT_HOSTS },
        { "/etc/resolv.conf", plan_has_gate(fittings->plan) ? GATE_RESOLV_CONF : "" },
    };
    int status = users.failed || groups.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(files); i++)
        status = add_file(fittings, files[i][0], 0644, files[i][1], error);
    return status;
}

int fittings_make(struct fittings *fittings, cordon_error *error)
{
    const struct view *view = &fittings->plan->view;
    int status = 0;
    if (!realpath(fittings->plan->home, fittings->home))
        text_print(fittings->home, sizeof(fittings->home), "%s", fittings->plan->home);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = add_entry(fittings, &view->entries[i], error);
    if (status == 0)
        status = add_system_files(fittings, error);
    return status < 0 ? status : add_seals(fittings, error);
}

static int order(struct files_link *loader, enum pod_order type, const char *place, mode_t mode, const char *text,
                 cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!place)
        return fail_memory(error);
    buffer_put_string(&body, place);
    buffer_put_u32(&body, mode);
    buffer_put_string(&body, text);
    return files_send_body(loader, type, &body, error);
}

static int load_fitting(const struct fittings *fittings, const struct fitting *fitting, struct files_link *loader,
                        cordon_error *error)
{
    const struct fitting *holder = find(fittings, fitting->path, true);
    AUTO_FREE char *point = holder ? place_within(holder, fitting->path) : NULL;
    int status = holder ? order(loader, POD_PLACE, point, fitting->mode, NULL, error) : 0;
    if (status < 0)
        return status;
    if (fitting->kind == FITTING_FILE)
        return order(loader, POD_FILE, fitting->place, fitting->mode & 07777, fitting->contents, error);
    if (fitting->kind == FITTING_FOLDER)
        return order(loader, POD_FOLDER, fitting->place, (fitting->mode & 07777) | S_IRWXU, NULL, error);
    status = order(loader, POD_TREE, fitting->place, 0, NULL, error);
    const struct stage *stage = transfer_stage_of(fittings->stage, fittings->grants, fitting->entry);
    return status < 0 ? status : transfer_send_tree(loader, fittings->plan, stage, fitting->entry, error);
}

/* Links and files can be made only in a folder of the sandbox's own. */
static int load_seed(const struct fittings *fittings, const struct entry *entry, struct files_link *loader,
                     cordon_error *error)
{
    const struct fitting *holder = find(fittings, entry->path, true);
    if ((entry->kind != ENTRY_LINK && entry->kind != ENTRY_FILE) || layout_comes_with_image(entry) || !holder ||
        holder->kind != FITTING_FOLDER)
        return 0;
    AUTO_FREE char *place = place_within(holder, entry->path);
    return order(loader, entry->kind == ENTRY_LINK ? POD_LINK : POD_FILE, place, 0644, entry->source, error);
}

int fittings_load(const struct fittings *fittings, struct files_link *loader, cordon_error *error)
{
    const struct view *view = &fittings->plan->view;
    const struct fitting *end = fittings->items + fittings->count;
    int status = order(loader, POD_FILE, POD_PROGRAMS "/" CLOSED_LOG, 0, "", error);
    if (status == 0)
        status = order(loader, POD_MODE, POD_PROGRAMS "/" CLOSED_FOLDER, 0, NULL, error);
    for (const struct fitting *each = fittings->items; status == 0 && each < end; each++)
        status = each->kind == FITTING_SEAL ? 0 : load_fitting(fittings, each, loader, error);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        status = load_seed(fittings, &view->entries[i], loader, error);
    for (const struct fitting *each = fittings->items; status == 0 && each < end; each++)
        if (each->kind == FITTING_FOLDER && each->read_only)
            status = order(loader, POD_MODE, each->place, each->mode & 07777, NULL, error);
    if (status < 0 || (status = files_send(loader, POD_LOADED, NULL, 0, error)) < 0)
        return status;
    return files_expect(loader, FILES_DONE, error);
}

const char *fittings_place_of(const struct fittings *fittings, const char *path)
{
    const struct fitting *found = find(fittings, path, false);
    return found && found->kind == FITTING_TREE && text_equal(found->path, path) ? found->place : NULL;
}

void fittings_free(struct fittings *fittings)
{
    for (struct fitting *each = fittings->items; each < fittings->items + fittings->count; each++) {
        free(each->path);
        free(each->place);
        free(each->contents);
    }
    free(take_pointer(&fittings->items));
    fittings->count = 0;
}
