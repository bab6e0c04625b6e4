/* Removes the cgroups of keepers that were killed. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/linux/cgroup/hierarchy.h"
#include "os/linux/cgroup/subtree.h"
#include "os/resource_group.h"
#include "os/sweep.h"

#include <fcntl.h>
#include <string.h>

enum { REMOVE_WAIT_MS = 30000, SWEEP_WAIT_MS = 20 };

struct place {
    char folder[PATH_MAX];
    const char *spared; /* a name, or NULL */
};

bool resource_group_remove(const char *path)
{
    return subtree_remove(path, REMOVE_WAIT_MS) == 0;
}

void resource_group_leave(const char *path)
{
    subtree_remove_keeper_leaf(path);
}

static bool is_sandbox_name(void *context, const char *name)
{
    const struct place *place = context;
    const char *digits = text_after(name, SUBTREE_PREFIX);
    return digits && strlen(digits) == SUBTREE_DIGITS && strspn(digits, "0123456789abcdef") == SUBTREE_DIGITS &&
           !text_equal(name, place->spared);
}

static void remove_abandoned(void *context, int parent, const char *name, int folder)
{
    const struct place *place = context;
    char path[PATH_MAX];
    (void)parent;
    (void)folder;
    if (path_join(path, place->folder, name))
        subtree_remove(path, SWEEP_WAIT_MS);
}

static void sweep_place(struct place *place, bool (*should_stop)(void))
{
    const struct sweep sweep = { .matches = is_sandbox_name,
                                 .abandoned = remove_abandoned,
                                 .context = place,
                                 .own_only = true,
                                 .should_stop = should_stop };
    sweep_folders(AT_FDCWD, place->folder, &sweep);
}

void resource_group_sweep_beside(const char *path, bool (*should_stop)(void))
{
    struct place place = { .spared = path_name(path) };
    if (text_print(place.folder, sizeof(place.folder), "%s", path) && path_to_parent(place.folder))
        sweep_place(&place, should_stop);
}

void resource_group_sweep(void)
{
    static const char *const controllers[] = { HIERARCHY_UNIFIED, "memory", "cpu", "cpuacct", "pids", "freezer" };
    struct membership membership;
    struct place place = { .spared = NULL };
    if (!membership_read(0, &membership))
        return;
    for (size_t i = 0; i < COUNT_OF(controllers); i++)
        if (membership_locate(&membership, controllers[i], place.folder) >= 0)
            sweep_place(&place, NULL);
}
