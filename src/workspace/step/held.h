/* What a command wanted in guarded files, kept with its step until the user applies it. Each is one file in the step's
 * folder "held", which takes its name once it is whole. */
#pragma once

#include "workspace/guard/guard.h"
#include "workspace/step/step.h"

#define HELD_FOLDER "held"

enum { HELD_MAX_FILES = 1000, HELD_MAX_BYTES = 64 << 20 }; /* of one step */

/* It owns its strings and bytes. */
struct held_file {
    uint32_t number; /* its name in the folder */
    uint8_t root;
    uint8_t kind; /* an enum guard_kind */
    char *path;   /* from the root */
    char *reason; /* untrusted text */
    int64_t time_ms;
    struct guard_contents wanted;
    struct guard_contents base; /* what the host had then */
};

struct held_files {
    struct held_file *items;
    size_t count;
};

#define AUTO_HELD __attribute__((cleanup(held_free))) struct held_files

/* Whether a path names something beneath a root, in one way only: no ".", "..", or empty name. */
bool held_path_is_clean(const char *path);
/* Fills zeroed `contents` from a root. Only a regular file and a link have bytes. These return -1 with errno set. */
int held_read_host(int root, const char *path, struct guard_contents *contents);

/* In place of any with the same number. */
int held_write(const struct step *step, const struct held_file *file);
int held_read(const struct step *step, uint32_t number, struct held_file *file);
void held_remove(const struct step *step, uint32_t number);
void held_file_free(struct held_file *file);

size_t held_count(const struct step *step);
/* Sorted by root and path. */
int held_load(const struct step *step, struct held_files *files, cordon_error *error);
void held_free(struct held_files *files);
