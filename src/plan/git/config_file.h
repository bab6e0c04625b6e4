/* Parses and writes git's config files without running git, which would cost more than the sandbox and run what the
 * workspace names. This touches no file and needs only base/, so that the static guest can link it. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

enum { GITCONFIG_MAX_BYTES = 1 << 20, GITCONFIG_MAX_FILES = 64, GITCONFIG_MAX_DEPTH = 10 };

/* "true", and by its address the value of a key that has no '='. */
extern const char gitconfig_no_value[];

/* `key` is "section.name" or "section.subsection.name", with the section and name in lower case. */
typedef void gitconfig_visitor(void *context, const char *key, const char *value);

/* Stops quietly at the first malformed line, as git itself will then refuse the file. */
void gitconfig_parse(struct cursor text, gitconfig_visitor *visit, void *context);

/* For a caller that must know whether git would accept the text, or where in it a setting stands. */
struct gitconfig_reader {
    struct cursor text; /* what follows the setting's last line */
    size_t left_before; /* what was left of the text at the setting's name */
    const char *key;    /* these two last until the next setting */
    const char *value;
    bool failed; /* a line is malformed, or memory ran out */
    struct buffer key_bytes, value_bytes;
    size_t section_length;
};

struct gitconfig_reader gitconfig_reader(struct cursor text);
/* False at the end, and once it has failed. */
bool gitconfig_next(struct gitconfig_reader *reader);
void gitconfig_reader_free(struct gitconfig_reader *reader);

/* Where a path in the file `from` leads. */
bool gitconfig_locate(const char *path, const char *from, const char *home, char out[PATH_MAX]);

/* Appends a setting, with its section's heading. */
void gitconfig_add(struct buffer *text, const char *key, const char *value);
