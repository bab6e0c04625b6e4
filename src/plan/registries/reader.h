/* One tool's settings, as they are read from the user's files and variables.
 *
 * A reader keeps its first failure and owns every text that it hands out, so that a run of calls needs one check. No
 * message quotes a setting's value. */
#pragma once

#include "plan/planner.h"
#include "policy/network_rules.h"

enum { SETTINGS_MAX_BYTES = 1 << 20, SETTINGS_MAX_COUNT = 4096 };

struct tool_setting {
    const char *key, *value;
    const char *source; /* a file's path, or a variable's name */
    bool is_variable;
    bool is_foreign; /* it may not be the user's own, and so allows nothing */
};

struct registry_host {
    struct host_pattern pattern; /* with a port */
    bool plain_http;
};

struct reader {
    struct planner *planner;
    const char *tool;
    bool allows;          /* --allow-registry names the tool */
    struct buffer *netrc; /* the sandbox's, which tools share */
    cordon_error *error;
    int status;

    struct tool_setting *settings;
    size_t setting_count;
    struct registry_host *hosts; /* those that were allowed */
    size_t host_count;
    const char *unreadable; /* a file that could not be understood, so that the tool's registries are unknown */
    struct strings texts;
};

struct settings_file {
    const char *path;
    char *text; /* with no byte order mark; the caller may cut it up */
    size_t size;
    bool is_foreign;
};

enum settings_place {
    PLACE_USUAL,   /* the tool inside looks there too */
    PLACE_NAMED,   /* a variable that stays outside leads to it */
    PLACE_PROJECT, /* a usual one that belongs to some project */
};

void reader_free(struct reader *reader);
void reader_fail(struct reader *reader, enum cordon_code code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Each gives "" when out of memory. */
const char *reader_format(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
const char *reader_take(struct reader *reader, struct buffer *text);

/* A variable of the caller's; NULL if it is unset or empty. */
const char *reader_variable(const char *name);
/* Cuts the blanks off both ends, and the no-break spaces that come with text from a web page, as npm and pip do. */
char *reader_trim(char *text);

/* False for an image or another host, which has system folders of its own. */
bool reader_shows_system(const struct reader *reader);
/* Whether the tool inside finds the host's file `real` at `path`. */
bool reader_is_shown(const struct reader *reader, const char *path, const char *real);
/* Reads `name`, which is in `folder` unless it is absolute. False if there is no such file, and also if the tool inside
 * will read it by itself and nothing is to be allowed. */
bool reader_open(struct reader *reader, const char *folder, const char *name, enum settings_place place,
                 struct settings_file *file);
/* The same for `name` in the folder of XDG_CONFIG_HOME. */
bool reader_open_xdg(struct reader *reader, const char *name, struct settings_file *file);
/* For a file that is not of its format. `why` quotes nothing from it. */
void reader_reject(struct reader *reader, const char *path, const char *why);
/* For a file that holds credentials, which --allow-registry keeps out of the sandbox. */
void reader_hide(struct reader *reader, const struct settings_file *file);

/* Sources are read from the strongest down: the first to give a key decides, by the last value that it gives. */
void reader_set(struct reader *reader, const struct settings_file *file, const char *key, const char *value);
void reader_set_from_variable(struct reader *reader, const char *name, const char *key, const char *value);
const struct tool_setting *reader_find(const struct reader *reader, const char *key);
/* NULL if the key is not set. */
const char *reader_value(const struct reader *reader, const char *key);
