/* Classic BPF, written from the last instruction to the first: all jumps go forward, so each target exists by the time
 * that it is needed. Every function returns the label of what it wrote, to be given to an earlier instruction. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A conditional jump spans at most 255 instructions, so within this size every one reaches. */
enum { ASSEMBLY_MAX_LENGTH = 256 };

/* Counts from the end of the program, starting at 1. */
typedef unsigned label;
enum { PAST_THE_END = 0 }; /* the first instruction of a program that is put after this one */

struct assembly {
    struct sock_filter reversed[ASSEMBLY_MAX_LENGTH];
    unsigned length;
    bool too_long;
};

label emit_return(struct assembly *assembly, uint32_t action);
label emit_load(struct assembly *assembly, uint32_t offset, label next);
label emit_mask(struct assembly *assembly, uint32_t mask, label next);
/* `comparison` is BPF_JEQ, BPF_JGE or BPF_JSET. */
label emit_branch(struct assembly *assembly, uint16_t comparison, uint32_t value, label yes, label no);
/* Goes to targets[N] for the loaded number N, and to the last target for any larger one, by a binary search over the
 * runs of equal targets. */
label emit_switch(struct assembly *assembly, const label *targets, uint32_t count);
