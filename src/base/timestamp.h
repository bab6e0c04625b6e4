/* Points in time as text. */
#pragma once

#include <stdint.h>

enum { TIMESTAMP_SIZE = sizeof("2000-01-01T00:00:00.000Z") };

/* RFC 3339, in UTC. */
void timestamp_format(int64_t wall_ms, char out[TIMESTAMP_SIZE]);
/* RFC 3339, in any zone, to the millisecond. -1 for NULL, for other text, and outside the years 1970 to 9999. */
int64_t timestamp_parse(const char *text);
