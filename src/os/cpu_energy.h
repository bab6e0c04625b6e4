/* The CPU packages' energy counters (RAPL). Most systems let only root read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cpu_energy;

/* Since the last reading, for the whole host. */
struct cpu_energy_reading {
    uint64_t energy_uj, busy_us, elapsed_us;
};

/* NULL unless every package can be read. `root` is "" but in tests. */
struct cpu_energy *cpu_energy_open(const char *root);
/* False if a counter cannot be read, or was left so long that it may have wrapped around twice. */
bool cpu_energy_read(struct cpu_energy *counters, struct cpu_energy_reading *reading);
/* More than all the packages together can draw. */
uint64_t cpu_energy_peak_watts(const struct cpu_energy *counters);
/* Accepts NULL. */
void cpu_energy_close(struct cpu_energy *counters);
