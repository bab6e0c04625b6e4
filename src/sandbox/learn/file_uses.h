/* Lays each use that the guest reports on the file or folder that would have to be granted for it. */
#pragma once

#include "protocol/learn.h"
#include "sandbox/learn/host_files.h"

enum { FILE_USES_MAX_UNGRANTED = 10 };

struct file_uses {
    struct host_files files;
    /* The first of the writes for which no grant is proposed. */
    struct strings refused_writes; /* to what the policy shows read-only */
    struct strings private_writes; /* which succeed, and do not reach the host */
    struct strings wide_writes;    /* directly in a folder that is too wide to grant */
};

void file_uses_note(struct file_uses *uses, const char *path, enum learn_use use);
void file_uses_free(struct file_uses *uses);
