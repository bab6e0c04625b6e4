#include "guest/linux/broker/context.h"

#include "base/path.h"
#include "guest/linux/calls/caller.h"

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

/* The umask is left to the kernel, which ignores it where the folder has a default ACL. */
long context_perform(const struct notification *call, bool makes_file, long number, const uintptr_t arguments[5])
{
    int mask = makes_file ? caller_umask(call) : 0;
    if (mask < 0)
        return -1;
    mode_t own_mask = makes_file ? umask((mode_t)mask) : 0;
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    if (makes_file && own_mask != (mode_t)mask)
        umask(own_mask);
    return result;
}
