#include "os/heap.h"

#include <malloc.h>

void heap_share_between_threads(void)
{
    mallopt(M_ARENA_MAX, 1);
}
