#include "guest/linux/broker/context.h"

#include "base/path.h"
#include "guest/accounts.h"
#include "guest/linux/accounts/guest_identity.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/calls/caller.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct broker broker;

const struct guard_area *context_root_of(const char *path)
{
    const struct guard_area *area = guard_setup_find_area(&broker.setup, path);
    return guard_area_is_root(area) ? area : NULL;
}

bool context_is_brokered(const char *path)
{
    const struct guard_area *area = guard_setup_find_area(&broker.setup, path);
    return area && area->kind != AREA_DIRECT;
}

void context_put_file(struct buffer *body, const char *path)
{
    const struct guard_area *root = context_root_of(path);
    buffer_put_u8(body, root ? (uint8_t)(root - broker.setup.areas) : UINT8_MAX);
    buffer_put_string(body, root ? path_relative(path, root->path) : "");
}

struct guard_match context_classify(const char *path, mode_t type)
{
    return context_root_of(path) ? guard_classify(broker.guard, path, type)
                                 : guard_match_rules(broker.guard, path, type);
}

/* A file that is no longer at its path may be anywhere, such as a granted one that the keeper has opened. */
static bool is_sandboxs_own(const struct target *target)
{
    const struct guard_area *area = guard_setup_find_area(&broker.setup, target->path);
    struct statx file;
    struct statx top;
    if (target->path[0] != '/')
        return true; /* a pipe or a socket */
    if (!area || (area->kind != AREA_DIRECT && area->kind != AREA_BROKERED))
        return false;
    return target->dir >= 0 ||
           (statx(target->file, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) == 0 &&
            statx(AT_FDCWD, area->path, 0, STATX_MNT_ID, &top) == 0 && file.stx_mnt_id == top.stx_mnt_id);
}

int context_choose_account(const struct notification *call, const struct target *target)
{
    if (!accounts_are_many())
        return 0;
    broker.meets_host_file |= !is_sandboxs_own(target);
    return broker.meets_host_file ? 0 : guest_identity_borrow(call);
}

struct system_call {
    long number;
    const uintptr_t *arguments;
};

static long make_call(void *argument)
{
    const struct system_call *call = argument;
    const uintptr_t *words = call->arguments;
    return guest_identity_follow() < 0 ? -1 : syscall(call->number, words[0], words[1], words[2], words[3], words[4]);
}

/* The umask is left to the kernel, which ignores it where the folder has a default ACL. */
long context_perform(const struct notification *call, bool makes_file, long number, const uintptr_t arguments[5])
{
    int mask = makes_file ? caller_umask(call) : 0;
    if (mask < 0)
        return -1;
    mode_t own_mask = makes_file ? umask((mode_t)mask) : 0;
    long result = nested_rules_run(call, make_call, &(struct system_call){ number, arguments });
    if (makes_file && own_mask != (mode_t)mask)
        umask(own_mask);
    return result;
}
