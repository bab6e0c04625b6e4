/* What each program decides about each system call. */
#pragma once

#include "os/linux/seccomp/assembler.h"
#include "os/linux/seccomp/filters.h"

/* Above every system call's number, so that the last verdict is also that of all larger numbers (x32's among them). */
enum { CALL_LIMIT = 1024 };

struct abi {
    uint32_t token; /* an AUDIT_ARCH_ value */
    label verdicts[CALL_LIMIT];
};

/* The ABIs share the code that judges arguments, since the time to load a program grows with its length. */
struct filter_draft {
    struct abi abis[2]; /* a machine's own, and its 32-bit one */
    struct assembly code;
    char unknown_call[64]; /* the first name that no architecture has */
};

/* Fills in a draft that is zero but for its tokens. */
void rules_write(struct filter_draft *draft, enum program_name name);
