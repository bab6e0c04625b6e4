#include "sandbox/snapshot/sources.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "providers/common/view_entry.h"
#include "sandbox/home/kept_home.h"
#include "workspace/stage/handle.h"

#include <fcntl.h>
#include <string.h>

/* Takes `folder`. The source moves with the next one that is added. */
static struct snapshot_source *add(struct snapshot_sources *sources, const char *path, enum part_kind kind, int folder,
                                   cordon_error *error)
{
    AUTO_CLOSE int taken = folder;
    AUTO_FREE char *copy = folder < 0 ? NULL : strdup(path);
    struct snapshot_source *source = copy ? array_append(&sources->items, &sources->count, sizeof(*source)) : NULL;
    if (source)
        *source = (struct snapshot_source){ kind, take_fd(&taken), .task.path = take_pointer(&copy) };
    else
        error_set_errno(error, "open '%s' for the snapshot", path);
    return source;
}

/* They are made anew for each sandbox, from the settings of the day. */
static void list_generated(const struct view *view, struct layer_task *task)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        const struct entry *folder = entry->kind == ENTRY_FILE ? view_mounted_parent(view, entry) : NULL;
        if (folder && folder->kind == ENTRY_PRIVATE && text_equal(folder->path, task->path)) {
            strings_add(&task->generated, entry->path);
            strings_add(&task->generated, entry->source);
        }
    }
}

/* Whether `inner` shows what `outer` has there anyway. */
static bool is_in_place(const struct entry *outer, const struct entry *inner)
{
    char source[PATH_MAX];
    return inner->kind == ENTRY_BIND && entry_source_of(outer, inner->path, source) &&
           text_equal(source, inner->source);
}

static void list_covered(const struct plan *plan, const struct entry *folder, struct layer_task *task)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry != folder && path_within(entry->path, folder->path) && entry->kind != ENTRY_LINK &&
            !is_in_place(folder, entry))
            strings_add(&task->covered, entry->path);
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++)
        guard_setup_add_rule(&task->rules, rule->kind, rule->base, rule->pattern);
}

/* Root's sandbox sees the files of such a folder's owner as its own, through an id-mapped mount. */
static void take_over_owner(const struct snapshot_sources *sources, const struct entry *entry, struct layer_task *task)
{
    if (sources->trees.uid == geteuid())
        return;
    task->from = (struct file_owner){ entry->uid, entry->gid };
    task->to = (struct file_owner){ sources->trees.uid, sources->trees.gid };
}

static bool is_copied_root(const struct keeper *keeper, const char *path)
{
    const struct stage *stage = keeper->stage;
    for (size_t i = 0; stage && stage->kind == STAGE_KIND_COPY && i < stage->root_count; i++)
        if (text_equal(stage->roots[i].path, path))
            return true;
    return false;
}

/* A copy that was made for the sandbox has nothing hidden in it, and whatever the snapshot lacked of it would later
 * count as deleted. */
static int add_host_folder(const struct keeper *keeper, const struct entry *entry, struct snapshot_sources *sources,
                           cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    if (text_equal(entry->source, "/"))
        return fail(error, CORDON_ERROR_REFUSED, "a snapshot cannot hold all of '/': let the sandbox write less");
    struct snapshot_source *source = add(sources, entry->path, PART_HOST_FOLDER, view_entry_open_source(entry), error);
    if (!source)
        return -CORDON_ERROR_SYSTEM;
    if (plan->policy->on_copies || is_copied_root(keeper, entry->path))
        return 0;
    source->task.is_hosts = true;
    source->task.omits_closed = keeper->provider->snapshots->takes_copies;
    list_covered(plan, entry, &source->task);
    take_over_owner(sources, entry, &source->task);
    return 0;
}

static int add_staged(const struct entry *entry, struct snapshot_sources *sources, cordon_error *error)
{
    char path[PATH_MAX];
    int folder = path_join(path, entry->overlay, STAGE_TREE) ? open_path_only(AT_FDCWD, path, O_DIRECTORY) : -1;
    struct snapshot_source *source = add(sources, entry->path, PART_WRITTEN, folder, error);
    if (!source)
        return -CORDON_ERROR_SYSTEM;
    source->task.is_upper_layer = true;
    take_over_owner(sources, entry, &source->task);
    return 0;
}

static int add_kept_home(const struct keeper *keeper, const struct entry *entry, struct snapshot_sources *sources,
                         cordon_error *error)
{
    struct snapshot_source *source = add(sources, entry->path, PART_WRITTEN, kept_home_open_files(keeper), error);
    if (!source)
        return -CORDON_ERROR_SYSTEM;
    list_generated(&keeper->plan->view, &source->task);
    take_over_owner(sources, entry, &source->task);
    return 0;
}

static bool writes_host(const struct entry *entry)
{
    return entry && entry->kind == ENTRY_BIND && entry->writable && !entry->cache && !entry->copy_on_write &&
           (S_ISDIR(entry->mode) || S_ISREG(entry->mode));
}

static bool is_to_be_staged(const struct plan *plan, const char *path)
{
    return !plan->root.is_on &&
           (path_within(path, plan->workspace) || (plan->repository && path_within(path, plan->repository)));
}

/* The workspace and its repository are parts of their own wherever they lie, since they are to be staged. So is what
 * lies in a read-only grant, which shows the host's folder on top of a private copy. */
static bool is_in_another_part(const struct plan *plan, const struct entry *entry)
{
    if (entry->overlay || text_equal(entry->path, plan->workspace) || text_equal(entry->path, plan->repository))
        return false;
    for (const struct entry *outer = view_parent(&plan->view, entry);
         outer && outer->kind == ENTRY_BIND && !outer->copy_on_write && is_in_place(outer, entry);
         outer = view_parent(&plan->view, outer)) {
        if (outer->writable)
            return true;
        if (outer->origin != ORIGIN_PROTECT && !is_to_be_staged(plan, outer->path))
            return false;
    }
    return false;
}

/* A copy for a caller on another host is shown twice, where that can be. */
static bool has_callers_path_too(const struct plan *plan, const struct entry *copy)
{
    for (size_t i = 0; plan->policy->on_copies && i < plan->view.count; i++) {
        const struct entry *other = &plan->view.entries[i];
        if (writes_host(other) && text_equal(other->source, copy->path) && other != copy)
            return true;
    }
    return false;
}

static int add_entry(const struct keeper *keeper, const struct entry *entry, struct snapshot *snapshot,
                     struct snapshot_sources *sources, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    if (entry->is_home_to_keep && entry_is_kept(entry))
        return add_kept_home(keeper, entry, sources, error);
    if (!writes_host(entry) || is_in_another_part(plan, entry) || has_callers_path_too(plan, entry))
        return 0;
    if (S_ISREG(entry->mode))
        return snapshot_add_part(snapshot, entry->path, PART_HOST_FILE) ? 0 : fail_memory(error);
    int status = snapshot_find_part(snapshot, entry->path, PART_HOST_FOLDER)
                     ? 0
                     : add_host_folder(keeper, entry, sources, error);
    return status == 0 && entry->overlay ? add_staged(entry, sources, error) : status;
}

/* What the host had is no longer the sandbox's to write, so it stays as it was restored. A stage that
 * is a copy is read again. */
static int carry_over(const struct keeper *keeper, struct snapshot *snapshot, cordon_error *error)
{
    const struct snapshot *restored = keeper->plan->restored;
    for (size_t i = 0; restored && i < restored->part_count; i++) {
        const struct snapshot_part *old = &restored->parts[i];
        if (old->kind == PART_WRITTEN || is_copied_root(keeper, old->path))
            continue;
        struct snapshot_part *part = snapshot_add_part(snapshot, old->path, old->kind);
        if (!part)
            return fail_memory(error);
        memcpy(part->layers, old->layers, sizeof(part->layers));
        part->layer_count = old->layer_count;
    }
    return 0;
}

static int add_providers_trees(struct keeper *keeper, struct snapshot_sources *sources, cordon_error *error)
{
    const struct snapshot_ops *ops = keeper->provider->snapshots;
    sources->trees.uid = geteuid();
    sources->trees.gid = getegid();
    int status = ops->list_trees ? ops->list_trees(&keeper->instance, &sources->trees, error) : 0;
    for (size_t i = 0; status == 0 && i < sources->trees.count; i++) {
        struct written_tree *tree = &sources->trees.items[i];
        struct snapshot_source *source = add(sources, tree->path, PART_WRITTEN, take_fd(&tree->folder), error);
        if (!source)
            return -CORDON_ERROR_SYSTEM;
        source->task.is_upper_layer = tree->is_upper_layer;
        list_generated(&keeper->plan->view, &source->task);
    }
    return status;
}

int snapshot_sources_find(struct keeper *keeper, struct snapshot *snapshot, struct snapshot_sources *sources,
                          cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    int status = add_providers_trees(keeper, sources, error);
    if (status < 0 || (status = carry_over(keeper, snapshot, error)) < 0)
        return status;
    for (size_t i = 0; status == 0 && !keeper->provider->transfer && i < plan->view.count; i++)
        status = add_entry(keeper, &plan->view.entries[i], snapshot, sources, error);
    for (size_t i = 0; i < sources->count; i++)
        sources->items[i].task.rules.any_case = keeper->instance.guest.setup.guard.any_case;
    if (status == 0 && snapshot->part_count + sources->count > SNAPSHOT_MAX_PARTS)
        return fail(error, CORDON_ERROR_LIMIT, "a snapshot holds at most %d writable folders", SNAPSHOT_MAX_PARTS);
    snapshot->host_uid = keeper->instance.local.host_uid;
    return status;
}

void snapshot_sources_free(struct snapshot_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        close_fd(&sources->items[i].folder);
        layer_task_free(&sources->items[i].task);
    }
    free(sources->items);
    written_trees_free(&sources->trees);
    *sources = NO_SNAPSHOT_SOURCES;
}
