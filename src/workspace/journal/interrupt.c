#include "workspace/stage/interrupt.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool writing, interrupted;

bool commit_interrupt(void)
{
    interrupted = true;
    return writing;
}

void commit_begins_writing(void)
{
    writing = true;
}

bool commit_is_interrupted(void)
{
    if (!interrupted)
        return false;
    errno = EINTR;
    return true;
}
