/* The time now. */
#pragma once

#include "base/timestamp.h"

#include <stdint.h>
#include <time.h>

/* Monotonic. */
uint64_t clock_now_us(void);
uint64_t clock_now_ms(void);
/* Monotonic too, but it goes on while the machine is suspended. */
uint64_t clock_boot_ms(void);
/* Since the epoch. */
int64_t clock_wall_ms(void);
/* The same, by the coarser clock that stamps files: a file that is changed later has no earlier time. */
struct timespec clock_file_time(void);
