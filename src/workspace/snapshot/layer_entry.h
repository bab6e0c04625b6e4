/* Compares and copies one entry of a tree, for layer_writer.h. Those that return an int return -1 with errno set. */
#pragma once

#include "workspace/snapshot/layer_task.h"

#include <sys/stat.h>

struct source_entry {
    int dir;
    const char *name;
    int fd;             /* open, if it is a regular file or a folder; else -1 */
    struct stat status; /* as it is to be stored: see layer_entry_adjust */
};

/* Gives it the owner that the task names. No file on the host is to be setuid or setgid. */
void layer_entry_adjust(const struct layer_task *task, struct stat *status);

/* Whether `name` in the layer's folder `dir` is the same in all that a layer keeps. False if that cannot be told. */
bool layer_entry_is_stored(const struct source_entry *source, int dir, const char *name);
/* Whether a regular file holds exactly this. */
bool layer_entry_holds(const struct source_entry *source, const char *text);

/* Anything but a folder, under its own name. Adds what it takes of the disk to `bytes`. Names of one file meet in the
 * folder `links`, and stay one file. */
int layer_entry_copy(const struct source_entry *source, int dir, int links, uint64_t *bytes);
/* An empty file or folder in its place, which nobody may read. */
int layer_entry_make_closed(const struct source_entry *source, int dir);
/* Once a folder has its contents. */
int layer_entry_set_attributes(const struct source_entry *source, int fd);
