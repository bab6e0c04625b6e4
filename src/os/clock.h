/* The time now. */
#pragma once

#include "base/timestamp.h"

#include <stdint.h>

/* Monotonic. */
uint64_t clock_now_us(void);
uint64_t clock_now_ms(void);
/* Monotonic too, but it goes on while the machine is suspended. */
uint64_t clock_boot_ms(void);
/* Since the epoch. */
int64_t clock_wall_ms(void);
