/* Has the helper cordon-layers write a layer for each of a snapshot's sources, and then seal those: take their
 * checksums and wait for the disk. */
#pragma once

#include "sandbox/snapshot/history.h"
#include "sandbox/snapshot/sources.h"

struct layer_capture {
    struct keeper *keeper;
    struct snapshot *snapshot; /* gets a part for each source */
    struct snapshot_sources *sources;
    int layers; /* the store's folder of them */
    const struct snapshot_history *last;
    struct snapshot_history *next;
    bool is_untouched; /* nothing inside has run since the last snapshot was read */
    /* The sandbox may go on. It can come more than once. */
    void (*all_read)(void *owner);
    /* Comes once, maybe from within layer_capture_start. The capture may be stopped and freed here. */
    void (*done)(void *owner, const cordon_error *failure);
    void *owner;

    struct channel *helper;
    pid_t helper_pid;
    size_t first_part; /* that of the first source; the others' follow it */
    size_t written;    /* how many of the sources */
    size_t sealed;     /* how many of their parts */
    char new_layer[SANDBOX_ID_SIZE];
    int new_stamps;
};

void layer_capture_start(struct layer_capture *capture);
/* Accepts one that is zeroed, or stopped already. */
void layer_capture_stop(struct layer_capture *capture);
