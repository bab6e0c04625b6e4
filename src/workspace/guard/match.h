/* What the guard is asked about, and what it answers. */
#pragma once

#include "base/buffer.h"

#include <sys/stat.h>

enum { GUARD_MAX_FILE_BYTES = 16 << 20 };

enum guard_kind {
    GUARD_NONE,
    /* These take only contents that are harmless or that the user has had there. Others are held. */
    GUARD_FILE,        /* an editor, an agent, a hook manager or git obeys or runs it */
    GUARD_GIT_CONFIG,  /* harmless if every key that changed is */
    GUARD_GIT_POINTER, /* it sends git to another folder */
    /* These cannot be changed at all. */
    GUARD_PROTECTED,
    GUARD_DENIED, /* nor read */
};

struct guard_match {
    enum guard_kind kind;
    const char *reason; /* for the user, such as "VS Code runs its tasks"; lasts as long as the guard */
    bool stays;         /* it may not be removed or moved away, nor lose a right of its owner's */
    bool is_consulted;  /* it tells what else is guarded, so its owner must stay able to read it */
    /* It is guarded only because something leads to it. That may have been learnt after a command wrote it, so its
     * contents are not the user's for a name that is guarded in itself. */
    bool is_indirect;
};

/* A regular file's bytes or a link's text. A mode of 0 is "nothing there". */
struct guard_contents {
    mode_t mode;
    struct buffer bytes;
};

/* A name that is about to appear, or a folder that is about to move. */
struct guard_change {
    const char *from; /* for a rename; or NULL */
    const char *to;
    mode_t type;
    const struct guard_contents *contents; /* if `to` is guarded, as every link that matters is; or NULL */
};

/* The files that exist, and that a change would bring under guard: pairs of the path now and the path afterwards. */
struct guard_preview {
    struct strings paths;
    struct guard_match *matches; /* one for each pair */
    size_t count;
    struct guard_match refusal; /* with a kind or `stays`, the change itself must not happen */
};
