#include "guest/measuring.h"

#include "base/scope.h"
#include "os/shared_memory.h"
#include "protocol/measure.h"

#include <sys/statvfs.h>

void measuring_answer(struct channel *channel)
{
    const struct strings here = { .items = (char *[]){ ".", NULL }, .count = 1 };
    AUTO(processes_free) struct processes processes = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t figures[MEASURE_COUNT] = { 0 };
    struct statvfs disk;
    processes_list(getpid(), &processes);
    figures[MEASURE_CPU_US] = processes_cpu_us(getpid(), &processes);
    processes_measure_shares(&processes);
    for (size_t i = 0; i < processes.count; i++)
        figures[MEASURE_MEMORY_BYTES] += processes.items[i].private_bytes + processes.items[i].shared_bytes;
    figures[MEASURE_CACHE_BYTES] = shared_memory_measure_files(&here, true, false).memory_bytes;
    if (statvfs(".", &disk) == 0) {
        figures[MEASURE_DISK_USED_BYTES] = (uint64_t)(disk.f_blocks - disk.f_bfree) * disk.f_frsize;
        figures[MEASURE_DISK_TOTAL_BYTES] = (uint64_t)disk.f_blocks * disk.f_frsize;
    }
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        buffer_put_u64(&body, figures[i]);
    channel_post(channel, GUEST_MEASURED, 0, &body);
}
