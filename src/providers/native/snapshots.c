#include "providers/native/snapshots.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/kernel.h"
#include "protocol/gate.h"
#include "providers/native/init_process.h"
#include "providers/native/private_root_mounts.h"
#include "store/snapshot/snapshot.h"

#include <fcntl.h>

void native_snapshots_offer(struct offer *offer)
{
    offer->capabilities |= CAN(SNAPSHOTS);
    if (!kernel_is_at_least(6, 6))
        offer_withdraw(offer, CAN(SNAPSHOTS), "an overlay in memory takes Linux 6.6: use a newer kernel, or --tier vm");
    else if (!kernel_has_syscall_listeners())
        offer_withdraw(offer, CAN(SNAPSHOTS),
                       "renaming a snapshot's folders takes a seccomp listener: run outside the sandbox that has one");
}

/* What running programs keep in /run means nothing without them, and each sandbox has an authority of its own. */
static bool is_captured(const struct entry *entry)
{
    return entry->kind == ENTRY_PRIVATE && !entry->idle && !entry_is_kept(entry) && entry->origin != ORIGIN_SYSTEM &&
           !text_equal(entry->path, GATE_TRUST_FOLDER);
}

static int add_upper_layer(const struct init_process *init, const char *path, size_t number,
                           struct written_trees *trees, cordon_error *error)
{
    char name[sizeof(PRIVATE_ROOT_UPPER) + DECIMAL_SIZE];
    text_print(name, sizeof(name), PRIVATE_ROOT_UPPER "%zu", number);
    return written_trees_add(trees, path, open_path_only(init->tmpfs, name, O_DIRECTORY | O_NOFOLLOW), true, error);
}

static int list_trees(struct instance *instance, struct written_trees *trees, cordon_error *error)
{
    const struct init_process *init = instance->state;
    const struct plan *plan = instance->plan;
    char name[32];
    struct stat top;
    text_print(name, sizeof(name), "/proc/%d/ns/user", init->pid);
    if (fstat(init->tmpfs, &top) < 0 || (trees->user_namespace = open(name, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "reach the sandbox's files");
    trees->uid = instance->local.host_uid;
    trees->gid = top.st_uid == trees->uid ? top.st_gid : trees->uid; /* a private root has one range for both */
    int status = plan->root.is_on ? add_upper_layer(init, "/", plan->view.count, trees, error) : 0;
    for (size_t i = 0; status == 0 && i < plan->view.count; i++) {
        const struct entry *entry = &plan->view.entries[i];
        if (entry->copy_on_write)
            status = add_upper_layer(init, entry->path, i, trees, error);
        else if (is_captured(entry))
            status = written_trees_add(trees, entry->path,
                                       open_path_only(init->tmpfs, text_decimal(i, name), O_DIRECTORY | O_NOFOLLOW),
                                       snapshot_has_layers_at(plan->restored, entry->path), error);
    }
    return status;
}

const struct snapshot_ops native_snapshot_ops = { .list_trees = list_trees };
