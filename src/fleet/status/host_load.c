#include "fleet/status/host_load.h"

#include "base/scope.h"
#include "os/file.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

enum { MEMINFO_MAX_BYTES = 64 * 1024 };

static json_t *cpus(void)
{
    cpu_set_t usable;
    long count = sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable) : get_nprocs();
    return count > 0 ? json_integer(count) : json_null();
}

static json_t *load(void)
{
    static const char *const names[] = { "last_1m", "last_5m", "last_15m" };
    struct sysinfo system;
    bool known = sysinfo(&system) == 0;
    json_t *averages = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        unsigned long hundredths = known ? system.loads[i] * 100 >> SI_LOAD_SHIFT : 0;
        json_object_set_new(averages, names[i], known ? json_real((double)hundredths / 100) : json_null());
    }
    return averages;
}

static json_t *kibibytes_after(const struct buffer *meminfo, const char *key)
{
    const char *found = meminfo->data ? strstr(meminfo->data, key) : NULL;
    return found ? json_integer(strtoll(found + strlen(key), NULL, 10) * 1024) : json_null();
}

static json_t *memory(void)
{
    AUTO(buffer_free) struct buffer meminfo = { 0 };
    file_read(AT_FDCWD, "/proc/meminfo", MEMINFO_MAX_BYTES, &meminfo);
    return json_pack("{so so}", "total_bytes", kibibytes_after(&meminfo, "MemTotal:"), "available_bytes",
                     kibibytes_after(&meminfo, "MemAvailable:"));
}

static json_t *disk(int state)
{
    struct statvfs facts;
    if (fstatvfs(state, &facts) < 0)
        return json_pack("{sn sn}", "total_bytes", "available_bytes");
    return json_pack("{sI sI}", "total_bytes", (json_int_t)facts.f_blocks * (json_int_t)facts.f_frsize,
                     "available_bytes", (json_int_t)facts.f_bavail * (json_int_t)facts.f_frsize);
}

json_t *vitals_json(int state)
{
    struct utsname system = { 0 };
    uname(&system);
    return json_pack("{so so so ss so so so so}", "hostname", json_text(system.nodename), "kernel",
                     json_text(system.release), "architecture", json_text(system.machine), "cordon_version",
                     cordon_version(), "cpus", cpus(), "load", load(), "memory", memory(), "disk", disk(state));
}
