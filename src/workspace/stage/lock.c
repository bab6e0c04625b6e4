#include "workspace/stage/lock.h"

#include "os/clock.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

static int lock_within(int fd, unsigned timeout_ms)
{
    for (uint64_t deadline_ms = clock_now_ms() + timeout_ms; flock(fd, LOCK_EX | LOCK_NB) < 0;
         usleep(STAGE_LOCK_RETRY_US))
        if (errno != EWOULDBLOCK || clock_now_ms() >= deadline_ms)
            return -1;
    return 0;
}

int stage_lock(const struct stage *stage, unsigned timeout_ms, cordon_error *error)
{
    if (lock_within(stage->dir, timeout_ms) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "lock stage %s", stage->id);
    return fail(error, CORDON_ERROR_CONFLICT, "stage %s is in use by another diff or commit", stage->id);
}

void stage_unlock(const struct stage *stage)
{
    flock(stage->dir, LOCK_UN);
}

int stage_lock_commits(const struct stage *stage, unsigned timeout_ms, cordon_error *error)
{
    if (lock_within(stage->stages, timeout_ms) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "lock out other commits");
    return fail(error, CORDON_ERROR_CONFLICT, "another commit is still at work after %u s", timeout_ms / 1000);
}

void stage_unlock_commits(const struct stage *stage)
{
    flock(stage->stages, LOCK_UN);
}
