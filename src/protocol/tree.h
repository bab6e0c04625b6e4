/* A file, a link or a whole folder as a stream of messages, with modes and times, in constant memory:
 *
 *   tree  = entry DONE
 *   entry = INFO(file) DATA... LEAVE | INFO(folder) entry... LEAVE | INFO(link) | INFO(other)
 *
 * The reader trusts none of it. An entry carries one name, never a path; the top one's is the reader's to choose; and
 * no link is ever followed, so nothing is written beyond the destination. Each file appears whole or not at all.
 * Owners, setuid and a file's setgid do not travel, hard links arrive as separate files, and devices, FIFOs and sockets
 * are counted and left out. A folder is merged into one that exists. */
#pragma once

#include "protocol/file_api.h"

enum { TREE_MAX_DEPTH = 256 };

/* Zeroed, or NULL, is everything with no limit. */
struct tree_options {
    /* Sending: whether to include a path, which starts from the top ("a/b"). */
    bool (*wanted)(void *owner, const char *path);
    void *owner;
    bool opens_closed; /* what its owner may not read is made readable while it is sent. Nothing else may use the tree.
                        */
    /* Receiving. */
    uint64_t max_bytes, max_entries;
    bool spares_disk; /* at most nine tenths of what is free, since a sparse file arrives at its full size */
};

/* `label` stands for the top in messages. A link at `name` is sent as a link. A failure is told to the other side. */
int tree_send(struct files_link *link, int dir, const char *name, const char *label, const struct tree_options *options,
              cordon_error *error);
/* Makes the tree at `name` ("." for `dir` itself), and returns the number of entries left out. */
int tree_receive(struct files_link *link, int dir, const char *name, const char *label,
                 const struct tree_options *options, cordon_error *error);

/* Whether `name` is one name, and neither "." nor "..". */
bool tree_name_is_plain(const char *name);
