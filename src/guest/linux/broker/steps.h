/* Each slot's current step, and the log that it appends to: see workspace/undo/log.h. */
#pragma once

#include "guest/linux/calls/target.h"
#include "workspace/undo/log.h"

struct step {
    struct step *next;
    uint32_t slot;
    uint64_t serial; /* no other step of this sandbox has it */
    int log;         /* -1 if there is none, or no more */
    uint64_t log_bytes;
    struct buffer unwritten;
    uint32_t last_saved;
    struct strings repositories; /* that the keeper has been told of */
};

/* Begins it, and its log, if there is none. NULL when out of memory. */
struct step *steps_need(uint32_t slot);
/* NULL if the slot's command has changed nothing. */
struct step *steps_find(uint32_t slot);
/* NULL if there is none. */
struct step *steps_any(void);
void steps_end(uint32_t slot);

/* Adds a record, which is written with the next flush. */
void steps_log(struct step *step, struct log_record *record);
void steps_flush(struct step *step);
void steps_flush_all(void);

enum file_knowledge {
    FILE_UNKNOWN,
    FILE_SAVED, /* the step has a copy of what it was */
    FILE_MADE,  /* by the step */
};

/* This is a cache of fixed size. What it has forgotten is merely saved once more. */
enum file_knowledge steps_know_file(const struct step *step, const struct file_identity *file);
void steps_note_file(const struct step *step, const struct file_identity *file, enum file_knowledge knowledge);
