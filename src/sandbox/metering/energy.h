/* What a process tree has cost in energy, for each class of device, and where each figure comes from. */
#pragma once

#include "plan/devices.h"

enum { ENERGY_MIN_INTERVAL_MS = 5, ENERGY_MAX_INTERVAL_MS = 100 };

struct energy_request {
    const char *root;              /* "" but in tests */
    const struct devices *devices; /* outlives the meter */
    uint64_t cpu_milliwatts;       /* for each busy CPU, where there are no counters */
    uint64_t budget_uj;            /* or 0 */
};

struct energy;

/* Starts counting. With a budget, a device that cannot be metered is CORDON_ERROR_REFUSED. */
struct energy *energy_open(const struct energy_request *request, cordon_error *error);
/* Accepts NULL. */
void energy_close(struct energy *energy);

/* `cpu_us` is the tree's since the meter was opened, or -1. `in_use` says for each node whether it has been seen open
 * so far, and is NULL where that cannot be known. */
void energy_sample(struct energy *energy, int64_t cpu_us, const bool *in_use);
/* How soon the next sample is due; 0 if one at the end will do. */
uint64_t energy_interval_ms(const struct energy *energy);
/* The budget is used up, or a meter that it relies on has failed. */
bool energy_spent(const struct energy *energy);

json_t *energy_json(const struct energy *energy);
