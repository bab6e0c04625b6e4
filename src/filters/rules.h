/* What each program decides about each system call. */
#pragma once

#include "confine/filters.h"
#include "filters/assembler.h"

/* Above every system call's number, so that the last verdict is also that of all larger numbers (x32's among them). */
enum { CALL_LIMIT = 1024 };

struct draft {
    uint32_t architecture; /* an AUDIT_ARCH_ value */
    struct assembly code;
    label verdicts[CALL_LIMIT];
    char unknown_call[64]; /* the first name that no architecture has */
};

/* Fills in a draft that is zero but for its architecture. Another architecture's calls go on to the next draft. */
void rules_write(struct draft *draft, enum program_name name, bool is_last);
