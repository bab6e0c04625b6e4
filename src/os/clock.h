#pragma once

#include <stdint.h>

enum { TIMESTAMP_SIZE = sizeof("2000-01-01T00:00:00.000Z") };

/* Monotonic. */
uint64_t clock_now_us(void);
uint64_t clock_now_ms(void);
/* Monotonic too, but it goes on while the machine is suspended. */
uint64_t clock_boot_ms(void);
/* Since the epoch. */
int64_t clock_wall_ms(void);
/* RFC 3339, in UTC. */
void clock_format(int64_t wall_ms, char out[TIMESTAMP_SIZE]);
