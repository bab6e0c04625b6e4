#include "os/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TRIMMED_STACK_BYTES = 512 * 1024 };

/* The stack beyond this frame holds nothing any more. Where the range passes its end, the rest is still dropped: the
 * kernel keeps a gap of 1 MiB there. */
__attribute__((noinline)) void heap_trim(void)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *frame = __builtin_frame_address(0);
    char *unused = frame - (uintptr_t)frame % page - page;
    malloc_trim(0);
    madvise(unused - TRIMMED_STACK_BYTES, TRIMMED_STACK_BYTES, MADV_DONTNEED);
}

void heap_share_between_threads(void)
{
    mallopt(M_ARENA_MAX, 1);
}
