/* The variables that steer a build, by what their values mean. Only those that are listed may be passed on unasked. */
#pragma once

enum { VARIABLE_MAX_NAME_LENGTH = 48 };

enum variable_kind {
    VARIABLE_UNLISTED,
    VARIABLE_IDENTITY, /* these two mean the same on any system */
    VARIABLE_PORTABLE,
    VARIABLE_SETTING,
    VARIABLE_PROGRAM,
    VARIABLE_PATHS,    /* a list of places to search */
    VARIABLE_PREFIXES, /* the same, of installations */
    VARIABLE_FLAGS,
    VARIABLE_PRELOAD, /* flags with which a runtime does not start if they name a file that it cannot read */
    VARIABLE_OUTPUT,  /* a place that must be writable */
};

/* `assignment` is NAME=VALUE. */
enum variable_kind variable_kind_of(const char *assignment);
