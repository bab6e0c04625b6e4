/* A call that changes a file, in one form for all of its variants, with its paths copied out of the caller. */
#pragma once

#include "guest/linux/calls/notify.h"

enum operation {
    OPERATION_NONE,
    OPERATION_OPEN,        /* values: flags, mode */
    OPERATION_MAKE_FOLDER, /* mode */
    OPERATION_MAKE_NODE,   /* mode */
    OPERATION_SYMLINK,     /* the first path is the link's text */
    OPERATION_LINK,
    OPERATION_REMOVE,
    OPERATION_RENAME,
    OPERATION_TRUNCATE,     /* length */
    OPERATION_CHMOD,        /* mode */
    OPERATION_CHOWN,        /* user, group */
    OPERATION_SET_TIMES,    /* the address of the times */
    OPERATION_SET_XATTR,    /* the addresses of the name and the value, size, flags */
    OPERATION_REMOVE_XATTR, /* the address of the name */
    OPERATION_COUNT,
};

/* What is meant by a path whose last name is a link. */
enum lookup {
    LOOKUP_FOLLOW,
    LOOKUP_NO_FOLLOW,  /* the link, unless a slash comes after it */
    LOOKUP_ENTRY,      /* the entry in its folder, whatever comes after it */
    LOOKUP_DESCRIPTOR, /* there is no path: it is the file that `dir` has open */
};

struct path_argument {
    int dir; /* the caller's descriptor, or AT_FDCWD */
    enum lookup lookup;
    char text[PATH_MAX];
};

struct request {
    const struct notification *call;
    enum operation operation;
    struct path_argument paths[2];
    uint64_t values[4];
    unsigned flags; /* AT_ or RENAME_ */
};

enum operation request_operation(enum notified_call call);
/* Returns 0 or an errno. All but the paths are filled in either way. */
int request_read(const struct notification *call, struct request *request);
/* For OPERATION_SET_TIMES: both are UTIME_NOW if none were given. Returns 0 or an errno. */
int request_read_times(const struct request *request, struct timespec times[2]);
