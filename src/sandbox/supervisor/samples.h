/* The recent use of CPU, memory and disk. Sampling begins when someone asks, and ends when nobody has for a while. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Serves SANDBOX_SAMPLES. It answers once there is a recent sample, or none can be had. */
int samples_serve(struct connection *connection, cordon_error *error);
/* For GUEST_MEASURED. */
void samples_add(struct supervisor *supervisor, struct cursor *body);
