/* A running monitor. It has no file on the host with a name, and the kernel kills it when this process ends. */
#pragma once

#include "protocol/file_api.h"
#include "providers/vm/image.h"
#include "providers/vm/monitor.h"

struct machine {
    pid_t pid;
    int lifeline, console, channel;
    struct files_link service;
};

#define NO_MACHINE ((struct machine){ .lifeline = -1, .console = -1, .channel = -1, .service = NO_FILES_LINK })

struct machine_request {
    const struct monitor *monitor;
    const struct image *image;
    const char *workspace; /* no program is taken from there */
    struct machine_config config;
    uint64_t boot_timeout_ms;
    uint64_t scratch_bytes; /* 0 for the default */
};

/* Whether the programs that it takes are installed. */
int machine_check_programs(const struct monitor *monitor, const char *workspace, cordon_error *error);

/* Returns once init is waiting for requests. Call machine_stop either way. */
int machine_boot(struct machine *machine, const struct machine_request *request, cordon_error *error);
/* Sets the message to `event` and the most useful line that the monitor or the console has printed. */
void machine_explain(struct machine *machine, const char *event, cordon_error *error);
void machine_stop(struct machine *machine);
