#include "sandbox/snapshot/restore.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "protocol/file_api.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/snapshot/guest_trees.h"
#include "store/snapshot/snapshot.h"

#include <string.h>

static bool is_staged_root(const struct plan *plan, const char *path)
{
    return plan->policy->stage && (text_equal(path, plan->workspace) || text_equal(path, plan->repository));
}

static bool is_staged(const struct plan *plan, const char *path)
{
    return plan->policy->stage &&
           (path_within(path, plan->workspace) || (plan->repository && path_within(path, plan->repository)));
}

static bool writes_host(const struct entry *entry)
{
    return entry && entry->kind == ENTRY_BIND && entry->writable && !entry->copy_on_write;
}

static struct entry *entry_at(struct view *view, const char *path)
{
    const struct entry *entry = view_find(view, path);
    return entry && strcmp(entry->path, path) == 0 ? &view->entries[entry - view->entries] : NULL;
}

/* A bind of the host's own file in its place would reach past the snapshot. Those that pin or protect have no use here.
 */
static void detach_children(struct plan *plan, const struct entry *folder)
{
    struct view *view = &plan->view;
    size_t first = (size_t)(folder - view->entries) + 1;
    for (size_t i = view->count; i-- > first;) {
        struct entry *entry = &view->entries[i];
        char source[PATH_MAX];
        if (!path_within(entry->path, folder->path))
            continue;
        entry->inherited = false;
        if (entry->kind == ENTRY_BIND && (entry->writable || entry->origin == ORIGIN_PROTECT) &&
            !is_staged(plan, entry->path) && !snapshot_has_layers_at(plan->restored, entry->path) &&
            entry_source_of(folder, entry->path, source) && text_equal(source, entry->source))
            view_remove(view, entry);
    }
}

static void note_private_copy(struct plan *plan, const struct entry *entry)
{
    strings_add_format(&plan->notices, "'%s' is a private copy here: what is written to it stays in this sandbox",
                       entry->path);
}

/* They are copies already, and are not fetched at the end. */
static void note_private_grants(struct plan *plan)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (writes_host(entry) && !entry->inherited && !is_staged(plan, entry->path))
            note_private_copy(plan, entry);
}

static void make_private(struct plan *plan, struct entry *entry)
{
    detach_children(plan, entry);
    note_private_copy(plan, entry);
    free(take_pointer(&entry->source));
    entry->kind = ENTRY_PRIVATE;
    entry->inherited = false;
}

static void make_read_only(struct plan *plan, struct entry *entry)
{
    entry->writable = entry->inherited = false;
    strings_add_format(&plan->notices, "'%s' is the host's own, and so read-only in a sandbox from a snapshot",
                       entry->path);
}

static bool takes_layers(const struct plan *plan, const struct entry *entry, const char *path)
{
    if (text_equal(path, "/") && plan->root.is_on)
        return true;
    return entry && (entry->copy_on_write || (entry->kind == ENTRY_PRIVATE && !entry_is_kept(entry)) ||
                     (writes_host(entry) && is_staged_root(plan, path)));
}

/* A rule of today's may have closed the place, or made it read-only. */
static int place_part(struct plan *plan, const struct snapshot_part *part, cordon_error *error)
{
    struct entry *entry = entry_at(&plan->view, part->path);
    if (part->kind == PART_HOST_FILE && writes_host(entry))
        make_read_only(plan, entry);
    else if (part->kind == PART_HOST_FOLDER && writes_host(entry) && S_ISDIR(entry->mode) &&
             !is_staged_root(plan, part->path))
        make_private(plan, entry);
    if (part->kind == PART_HOST_FILE ? entry != NULL : !part->layer_count || takes_layers(plan, entry, part->path))
        return 0;
    return fail(error, CORDON_ERROR_INVALID,
                "snapshot %s has files for '%s', which is no longer writable in the sandbox: put back what has been "
                "moved on the host, or leave out the rule that closes it",
                plan->restored->id, part->path);
}

/* What is left writable is either staged, or was granted to this very sandbox. */
static int check_nothing_shared(const struct plan *plan, cordon_error *error)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        bool is_unasked = entry->origin == ORIGIN_GIT || entry->origin == ORIGIN_WORKSPACE;
        if (writes_host(entry) && (is_unasked || is_staged_root(plan, entry->path)) &&
            !snapshot_find_part(plan->restored, entry->path, PART_HOST_FOLDER) &&
            (is_staged_root(plan, entry->path) || !is_staged(plan, entry->path)))
            return fail(error, CORDON_ERROR_INVALID,
                        "the workspace now leads to '%s', of which snapshot %s has no files: put it back as it was",
                        entry->path, plan->restored->id);
    }
    return 0;
}

/* The home is wherever today's caller has it. */
static int move_home(struct snapshot *snapshot, const struct plan *plan, cordon_error *error)
{
    for (size_t i = 0; i < snapshot->part_count && !text_equal(snapshot->home, plan->home); i++) {
        struct snapshot_part *part = &snapshot->parts[i];
        if (!text_equal(part->path, snapshot->home) || snapshot_find_part(snapshot, part->path, PART_HOST_FOLDER))
            continue;
        char *path = strdup(plan->home);
        if (!path)
            return fail_memory(error);
        free(part->path);
        part->path = path;
    }
    return 0;
}

int restore_fit_view(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    struct plan *plan = keeper->plan;
    struct snapshot *snapshot = plan->restored;
    if (!snapshot && plan->policy->from)
        return fail(error, CORDON_ERROR_INVALID,
                    "only a long-lived sandbox starts from a snapshot: use `cordon create`");
    if (!snapshot)
        return 0;
    /* No mode waives this: the sandbox would start without its files. */
    if (!text_equal(provider->name, snapshot->provider) || !(keeper->instance.offer.capabilities & CAN(SNAPSHOTS)))
        return fail(error, CORDON_ERROR_REFUSED, "cannot start from snapshot %s, which takes the provider %s with %s",
                    snapshot->id, snapshot->provider, capability_table[CAN_SNAPSHOTS].name);
    return restore_fit_plan(plan, provider, error);
}

int restore_fit_plan(struct plan *plan, const struct provider *provider, cordon_error *error)
{
    struct snapshot *snapshot = plan->restored;
    if (provider->transfer) {
        note_private_grants(plan);
        return 0;
    }
    plan->policy->stage_method = provider->snapshots->takes_copies ? STAGE_COPY : STAGE_OVERLAY;
    int status = move_home(snapshot, plan, error);
    for (size_t i = 0; status == 0 && i < snapshot->part_count; i++)
        if (snapshot->parts[i].kind != PART_WRITTEN)
            status = place_part(plan, &snapshot->parts[i], error);
    for (size_t i = 0; status == 0 && i < snapshot->part_count; i++)
        if (snapshot->parts[i].kind == PART_WRITTEN)
            status = place_part(plan, &snapshot->parts[i], error);
    return status < 0 || plan->policy->on_copies ? status : check_nothing_shared(plan, error);
}

/* Without a revocation the sandbox would reach more than the snapshot's did. Without a grant it only reaches less. */
static int replay_network_changes(struct keeper *keeper, cordon_error *error)
{
    const struct strings *changes = &keeper->plan->restored->network_changes;
    for (size_t i = 0; i < changes->count; i++) {
        bool revokes = changes->items[i][0] == '-';
        cordon_error cause;
        int status = allow_list_replay(keeper, changes->items[i] + 1, revokes, &cause);
        if (status < 0 && revokes && (keeper->gate || keeper->plan->policy->net == NET_FULL))
            return fail(error, CORDON_ERROR_REFUSED, "cannot revoke %s as the snapshot had: %s", changes->items[i] + 1,
                        cause.message);
        if (status < 0 && !revokes)
            strings_add_format(&keeper->plan->notices, "%s is not allowed again: %s", changes->items[i] + 1,
                               cause.message);
    }
    return 0;
}

int restore_finish(struct keeper *keeper, cordon_error *error)
{
    const struct snapshot *snapshot = keeper->plan->restored;
    if (!snapshot)
        return 0;
    if (keeper->provider->local && snapshot->host_uid != keeper->instance.local.host_uid)
        return fail(
            error, CORDON_ERROR_REFUSED,
            "snapshot %s has the files of the uid %u, and a sandbox runs as %u here: start it where it was made",
            snapshot->id, snapshot->host_uid, keeper->instance.local.host_uid);
    if (keeper->provider->local && !keeper->stage && !keeper->grants) /* a stage asks for that itself */
        channel_post(keeper->channel, FILES_EMULATE_RENAMES, 0, NULL);
    int status = keeper->provider->snapshots->takes_copies ? guest_trees_send(keeper, error) : 0;
    return status < 0 ? status : replay_network_changes(keeper, error);
}
