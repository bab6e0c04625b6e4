#include "base/timestamp.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

void timestamp_format(int64_t wall_ms, char out[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts = { 0 };
    gmtime_r(&seconds, &parts);
    size_t used = strftime(out, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(out + used, TIMESTAMP_SIZE - used, ".%03uZ", (unsigned)(wall_ms % 1000));
}

int64_t timestamp_parse(const char *text)
{
    static const int64_t last_second = 253402300799;
    struct tm parts = { 0 };
    int64_t milliseconds = 0;
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    size_t digits = rest && rest[0] == '.' ? strspn(++rest, "0123456789") : 0;
    for (size_t i = 0; i < 3; i++)
        milliseconds = 10 * milliseconds + (i < digits ? rest[i] - '0' : 0);
    if (!rest || !(rest = strptime(rest + digits, "%z", &parts)) || rest[0])
        return -1;
    long offset_s = parts.tm_gmtoff; /* which timegm clears */
    int64_t seconds = timegm(&parts) - offset_s;
    return seconds < 0 || seconds > last_second ? -1 : seconds * 1000 + milliseconds;
}
