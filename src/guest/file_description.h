/* What the file API says of one entry. */
#pragma once

#include "protocol/file_api.h"

#include <limits.h>

/* FILE_NONE for a link that leads nowhere. */
enum file_kind file_description_kind_behind(int dir, const char *name);
/* These append a struct file_info under the absolute `path`, or return -1 with errno set. A link is not followed. */
int file_description_put(struct buffer *body, int dir, const char *name, const char *path);
int file_description_put_open(struct buffer *body, int fd, const char *path);
/* The path as it was asked for, made absolute. */
const char *file_description_absolute(const char *path, char out[PATH_MAX]);
