#include "base/timestamp.h"

#include <stdio.h>
#include <time.h>

void timestamp_format(int64_t wall_ms, char out[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts = { 0 };
    gmtime_r(&seconds, &parts);
    size_t used = strftime(out, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(out + used, TIMESTAMP_SIZE - used, ".%03uZ", (unsigned)(wall_ms % 1000));
}
