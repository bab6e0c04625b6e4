#include "workspace/journal/interrupt.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool writing, interrupted;

bool interrupt_commit(void)
{
    interrupted = true;
    return writing;
}

void interrupt_defer(void)
{
    writing = true;
}

bool interrupt_is_pending(void)
{
    if (!interrupted)
        return false;
    errno = EINTR;
    return true;
}
