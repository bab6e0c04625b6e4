#include "providers/native/private_root.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

static bool writes_host_files(const struct view *view)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->writable && (entry->kind == ENTRY_BIND || entry_is_kept(entry)))
            return true;
    return false;
}

/* Looking at the host would slow every launch, so a plan that does not ask is promised it. `doctor` tries it. */
void private_root_offer(struct offer *offer, const struct plan *plan)
{
    offer->capabilities |= CAN(PRIVATE_ROOT);
    if (plan->root.gap)
        offer_withdraw(offer, CAN(PRIVATE_ROOT), plan->root.gap);
    else if (!(offer->capabilities & CAN(SYSCALL_FILTER)))
        offer_withdraw(offer, CAN(PRIVATE_ROOT), "the kernel was built without seccomp filters");
    else if (writes_host_files(&plan->view) && !(offer->capabilities & CAN(RULES_BY_NAME)))
        offer_withdraw(offer, CAN(PRIVATE_ROOT),
                       "without the guard, root could give your files to other owners: use --empty-workspace with no "
                       "--write");
}

int private_root_lock_copy(const char *path, cordon_error *error)
{
    AUTO_CLOSE int copy = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (copy < 0 || flock(copy, LOCK_SH | LOCK_NB) < 0)
        return fail_errno(error, "use the copy of the root, which is being replaced or removed");
    return take_fd(&copy);
}

void private_root_set_walls(struct instance *instance)
{
    if (!instance->plan->root.is_on)
        return;
    instance->guest.setup.filter = FILTER_PRIVATE_ROOT;
    instance->guest.walls &= ~(uint32_t)(WALL_NO_CAPABILITIES | WALL_READ_ONLY_ROOT);
    offer_withdraw(&instance->offer, CAN(READ_ONLY_ROOT), "commands can write the sandbox's own copy of them");
    offer_withdraw(&instance->offer, CAN(LIMIT_PIDS), NULL); /* an rlimit counts each account apart */
    instance->local.counts_own_processes = false;
}

int private_root_fail(const char *path, int cause, cordon_error *error)
{
    return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot lay the private root's overlay on '%s' (%s)%s", path,
                strerror(cause), cause == EOPNOTSUPP ? ": an overlay in memory takes Linux 6.6" : "");
}
