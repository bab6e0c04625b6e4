/* What the files of recording.h share. */
#pragma once

#include "os/locate.h"
#include "policy/config.h"
#include "workspace/step/step.h"

enum { RECORDING_MAX_NAMED_LOSSES = 20 };

struct held_entry {
    uint32_t number;
    uint8_t root;
    char *path, *reason;
    size_t bytes;
};

struct recording {
    struct step step;
    struct undo_limits limits;
    char failure[sizeof(((cordon_error *)NULL)->message)]; /* why there is no step */

    uint64_t used_bytes;    /* of `step.summary.bytes`, and without the log */
    uint64_t refused_bytes; /* the least that the quota had no room for */
    int refused_cause;

    /* The folder of the last file that was saved, since the next is most likely beside it. */
    struct location folder;
    uint8_t folder_root;
    char folder_path[PATH_MAX];

    /* A failed change drops its copy at once, so only the last needs remembering. */
    struct {
        uint32_t number;
        uint64_t bytes;
        bool is_lost;
    } last;
    struct strings lost_paths; /* the first few */

    struct held_entry *held;
    size_t held_count, held_bytes;
    uint32_t last_held_number;
};
