/* The data that table.h looks things up in. */
#pragma once

struct table_row {
    /* Names between slashes, in lower case, each with at most one '*'. It holds in every folder of the workspace but
     * the dependency folders, and for all that is beneath a match. A slash ends it if it names a folder. */
    const char *pattern;
    const char *tool;
    const char *reason; /* for the user */
};

/* A row with no pattern ends them. */
extern const struct table_row table_rows[];
/* Where package managers unpack: patterns like a row's. NULL ends them. */
extern const char *const table_dependency_folders[];
