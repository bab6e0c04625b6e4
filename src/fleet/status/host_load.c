#include "fleet/status/host_load.h"

#include "base/scope.h"
#include "build_config.h"
#include "os/system.h"

#include <sys/statvfs.h>
#include <sys/utsname.h>

static json_t *cpus(void)
{
    unsigned count = system_cpu_count();
    return count ? json_integer(count) : json_null();
}

static json_t *load(void)
{
    static const char *const names[SYSTEM_LOAD_PERIODS] = { "last_1m", "last_5m", "last_15m" };
    double values[SYSTEM_LOAD_PERIODS];
    bool known = system_load(values);
    json_t *averages = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set_new(averages, names[i], known ? json_real(values[i]) : json_null());
    return averages;
}

static json_t *bytes_or_null(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

static json_t *memory(void)
{
    struct system_memory figures = system_memory();
    return json_pack("{so so}", "total_bytes", bytes_or_null(figures.total_bytes), "available_bytes",
                     bytes_or_null(figures.available_bytes));
}

static json_t *disk(int state)
{
    struct statvfs facts;
    if (fstatvfs(state, &facts) < 0)
        return json_pack("{sn sn}", "total_bytes", "available_bytes");
    return json_pack("{sI sI}", "total_bytes", (json_int_t)facts.f_blocks * (json_int_t)facts.f_frsize,
                     "available_bytes", (json_int_t)facts.f_bavail * (json_int_t)facts.f_frsize);
}

json_t *host_load_json(int state)
{
    struct utsname system = { 0 };
    uname(&system);
    return json_pack("{so so so ss so so so so}", "hostname", json_text(system.nodename), "kernel",
                     json_text(system.release), "architecture", json_text(system.machine), "cordon_version",
                     CORDON_VERSION, "cpus", cpus(), "load", load(), "memory", memory(), "disk", disk(state));
}
