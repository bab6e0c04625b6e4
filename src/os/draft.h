/* A file or link that takes its name only once it is whole. Where the file system allows, a file has no name at all
 * until then, so that not even SIGKILL leaves anything behind. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct draft {
    int dir; /* borrowed */
    int fd;
    char name[24]; /* empty while it has none */
};

#define NO_DRAFT ((struct draft){ .dir = -1, .fd = -1 })

int draft_open(struct draft *draft, int dir, mode_t mode);
int draft_link(struct draft *draft, int dir, const char *text);
/* Replaces whatever has that name, short of a folder. Follow it with draft_drop either way. */
int draft_publish(struct draft *draft, const char *name);
void draft_drop(struct draft *draft);

/* Whether a name is one that Cordon gives a file or folder on its way: ".cordon-" and 12 hexadecimal digits. */
bool draft_name_is_temporary(const char *name);
/* Whether such a name is known to be on its way over an existing file. */
bool draft_name_replaces(const char *name);
