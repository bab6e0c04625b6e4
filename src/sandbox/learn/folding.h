/* Turns the uses of single files into few grants. */
#pragma once

#include "sandbox/learn/host_files.h"

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE };

/* One for each of the host's files, at its index. */
struct fold {
    enum access granted;   /* by a rule for this very path */
    enum access inherited; /* by one for a folder above */
    bool is_write_withheld;

    /* Of what was used at or beneath it. */
    const struct host_file *first_read, *first_written;
    size_t read_count;
    bool holds_link;
    /* Of its own entries. */
    size_t read_files, read_branches, written_files;
    bool wants_read;
};

/* Allocates; NULL when out of memory. */
struct fold *folding_choose_grants(const struct host_files *files);
