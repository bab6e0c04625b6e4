/* Classic BPF, written from the last instruction to the first: all jumps go forward, so each target exists by the time
 * that it is needed. Every function returns the label of what it wrote, to be given to an earlier instruction. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ASSEMBLY_MAX_LENGTH = 384 };

/* Counts from the end of the program, starting at 1. */
typedef unsigned label;

struct assembly {
    struct sock_filter reversed[ASSEMBLY_MAX_LENGTH];
    unsigned length;
    bool too_long;
};

/* Goes on from a finished program, whose first instruction then has the label `length`. */
void assembly_resume(struct assembly *assembly, const struct sock_fprog *program);
/* Writes the instructions in running order. Returns their number, or 0, which the kernel refuses, if there were too
 * many. */
unsigned short assembly_finish(const struct assembly *assembly, struct sock_filter code[ASSEMBLY_MAX_LENGTH]);

/* Where struct seccomp_data has an argument's lower half, on a little-endian machine. */
uint32_t lower_half(unsigned argument);

label emit_return(struct assembly *assembly, uint32_t action);
label emit_load(struct assembly *assembly, uint32_t offset, label next);
label emit_mask(struct assembly *assembly, uint32_t mask, label next);
/* `comparison` is BPF_JEQ, BPF_JGE or BPF_JSET. */
label emit_branch(struct assembly *assembly, uint16_t comparison, uint32_t value, label yes, label no);
/* Goes to targets[N] for the loaded number N, and to the last target for any larger one, by a binary search over the
 * runs of equal targets. */
label emit_switch(struct assembly *assembly, const label *targets, uint32_t count);
