#include "policy/default_limits.h"

#include "os/file.h"
#include "policy/policy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

/* In whole mebibytes, so that it reads well. */
static uint64_t quarters_of_memory(uint64_t count)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 4 * count / MIB * MIB;
}

uint64_t default_memory_bytes(void)
{
    return quarters_of_memory(3);
}

uint64_t default_disk_bytes(void)
{
    return quarters_of_memory(2);
}

/* On a small host the user's own allowance is below the cap, and a sandbox must not take all of it. */
uint64_t default_pids(void)
{
    struct rlimit own;
    if (getrlimit(RLIMIT_NPROC, &own) < 0 || own.rlim_cur / 2 >= DEFAULT_PROCESS_CAP)
        return DEFAULT_PROCESS_CAP;
    return own.rlim_cur / 2 + 1;
}

/* sysinfo has only 16 bits for it. */
uint64_t host_task_count(void)
{
    char load[128];
    const char *slash = file_read_line(AT_FDCWD, "/proc/loadavg", load, sizeof(load)) < 0 ? NULL : strchr(load, '/');
    return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

void watch_request_put(struct buffer *body, const struct watch_request *request)
{
    buffer_put_u64(body, request->memory_bytes);
    buffer_put_u64(body, request->disk_bytes);
    buffer_put_u64(body, request->tasks);
    buffer_put_u8(body, request->tasks_are_capped);
    buffer_put_u8(body, request->has_slots);
    buffer_put_u8(body, request->own_ipc);
    buffer_put_u8(body, request->own_file_systems);
    buffer_put_strings(body, &request->folders);
}

void watch_request_get(struct cursor *body, struct watch_request *request)
{
    watch_request_free(request);
    request->memory_bytes = cursor_u64(body);
    request->disk_bytes = cursor_u64(body);
    request->tasks = cursor_u64(body);
    request->tasks_are_capped = cursor_u8(body);
    request->has_slots = cursor_u8(body);
    request->own_ipc = cursor_u8(body);
    request->own_file_systems = cursor_u8(body);
    cursor_strings(body, &request->folders);
}

void watch_request_free(struct watch_request *request)
{
    strings_free(&request->folders);
    *request = (struct watch_request){ 0 };
}
