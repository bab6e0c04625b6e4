#include "os/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TRIMMED_STACK_BYTES = 512 * 1024, SMALLEST_BURST = 16 };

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

void heap_follow_burst(struct heap_burst *burst, size_t clients)
{
    static const size_t fall = 8;
    bool is_over = burst->was_large && clients <= burst->peak / fall;
    if (is_over)
        malloc_trim(0);
    if (is_over || clients > burst->peak)
        burst->peak = clients;
    burst->was_large = clients >= SMALLEST_BURST || (burst->was_large && clients > 0);
}
