/* The body of COMMAND_DENIED: what a guest has seen a command refused. The keeper words the rule and the remedy. */
#pragma once

#include "base/buffer.h"

enum denial_cause {
    DENIED_WRITE = 1, /* to what is read-only. `detail` is an enum write_kind. */
    DENIED_BY_GUARD,
    DENIED_TURN,    /* another sandbox would not give up its turn */
    DENIED_NESTING, /* the target is a system call */
    DENIED_ADMINISTRATION,
};

enum write_kind {
    WRITE_CONTENTS,  /* or the attributes, of what exists */
    WRITE_UPDATE,    /* an open to read and write, after which programs often settle for reading */
    WRITE_NAME,      /* a name in a folder is made or removed */
    WRITE_FOLDER,    /* a folder is made */
    WRITE_NO_FOLDER, /* a name is made in a folder that is not there, which is a denial only if the host has it */
};

struct denial_report {
    uint8_t cause, detail;
    const char *target; /* a path is absolute, and inside */
    const char *reason; /* the guard's; may be NULL */
};

void denial_report_put(struct buffer *body, const struct denial_report *report);
/* The strings point into the message. Returns whether it is well formed. */
bool denial_report_get(struct cursor *body, struct denial_report *report);
