/* NVIDIA cards' energy counters, through cordon-nvml, which is started only when a card is granted. On its
 * packet socket it sends one number once it is ready, and then answers each minor number with that card's counter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NVML_NO_COUNTER UINT64_MAX

struct nvml;

/* NULL where the library is missing or does not start. `root` is "" but in tests. */
struct nvml *nvml_open(const char *root);
/* Of the card behind /dev/nvidiaN, since the driver was loaded. Cards before Volta have no counter. */
bool nvml_read_uj(struct nvml *nvml, unsigned minor_number, uint64_t *energy_uj);
/* Accepts NULL. */
void nvml_close(struct nvml *nvml);
