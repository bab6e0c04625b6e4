/* Tells the gate which of the published ports have a server inside, so that the host's side refuses connections while
 * there is none. A command's listen(2) waits until the host's side is open. Every other change is found by looking. */
#pragma once

#include "guest/listeners.h"

struct published_ports {
    struct listeners *listeners;
    int diagnostics;
    struct watched_port *ports;
    size_t count;
    struct timer recheck;
    struct notification *waiting; /* calls of listen, in the order in which the gate will confirm them */
    size_t waiting_count;
};

/* Before the first command, with the list of ports. Returns 1 if they are watched, and 0 if that cannot be done. */
int published_ports_watch(struct published_ports *published, struct listeners *listeners, struct cursor *list,
                          cordon_error *error);
/* Takes a GATE_CONFIRMED. */
void published_ports_confirm(struct published_ports *published);
