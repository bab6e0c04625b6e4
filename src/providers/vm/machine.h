/* A running monitor, which the kernel kills when this process ends. Until a snapshot is involved, it has no file on the
 * host with a name. */
#pragma once

#include "protocol/file_api.h"
#include "providers/vm/image.h"
#include "providers/vm/monitor.h"

struct machine {
    pid_t pid;
    int lifeline, console, channel;
    struct files_link service;
    const struct monitor *monitor;
    struct machine_config config;
    struct monitor_control control;
    int folder;  /* see MACHINE_FOLDER; borrowed */
    int scratch; /* the lowest layer, while it is the only one of a long-lived machine; or -1 */
};

#define NO_MACHINE                                                                                                     \
    ((struct machine){ .lifeline = -1,                                                                                 \
                       .console = -1,                                                                                  \
                       .channel = -1,                                                                                  \
                       .service = NO_FILES_LINK,                                                                       \
                       .control.socket = -1,                                                                           \
                       .folder = -1,                                                                                   \
                       .scratch = -1 })

struct machine_request {
    const struct monitor *monitor;
    const struct image *image;
    const char *workspace; /* no program is taken from there */
    struct machine_config config;
    uint64_t boot_timeout_ms;
    uint64_t scratch_bytes; /* 0 for the default */
    int folder;             /* for a long-lived one */
};

/* Whether the programs that it takes are installed. */
int machine_check_programs(const struct monitor *monitor, const char *workspace, cordon_error *error);

/* Call machine_stop after either, also on failure. The first returns once the monitor has been started, and the second
 * once init is waiting for requests. */
int machine_start(struct machine *machine, const struct machine_request *request, cordon_error *error);
int machine_boot(struct machine *machine, const struct machine_request *request, cordon_error *error);
/* Sets the message to `event` and the most useful line that the monitor or the console has printed. */
void machine_explain(struct machine *machine, const char *event, cordon_error *error);
void machine_stop(struct machine *machine);
