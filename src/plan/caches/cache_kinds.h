/* The package caches that --caches shows. A row names only the folders of downloads and build results, since a tool
 * keeps its credentials and logs beside those. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { CACHE_MAX_PLACES = 5, CACHE_MAX_PATTERNS = 6 };

/* Patterns are a shell's, from the folder that is shown. */
struct cache_kind {
    const char *tool;
    /* The tool's folder is the first of these that applies: "$VARIABLE/rest" if that is set, "~/rest", or "?/rest" if
     * that exists in the home. The last is the usual one, and where the sandbox has it. */
    const char *places[CACHE_MAX_PLACES];
    const char *parts[CACHE_MAX_PATTERNS]; /* what is shown of that folder; with none, all of it */
    /* For a cache whose own path is written into it, or into a project. It keeps that path inside, and this variable
     * names it where it is not the usual one. */
    const char *variable;
    /* For a tool that must always be told: a file in the home, and the text before the path in its one line. */
    const char *settings_file, *setting;
    const char *omitted[CACHE_MAX_PATTERNS]; /* plain paths that are never shown, whether or not they exist yet */

    /* Files in which the tool notes a package's URL or a request's headers: see store/cache_omissions.h. Here '|' parts
     * the choices for one name, and "**" is any number of folders. */
    const char *url_files[CACHE_MAX_PATTERNS];
    const char *url_stamp;      /* its time changes whenever one of those is written; not every tool has one */
    bool url_files_are_renamed; /* into place, so that a change to one is a change to its folder */
    const char *url_unchanging; /* folders that are complete when they appear, with all below them */
    size_t url_tail_bytes;      /* how much of the end of each is read, where a package comes first; 0 for all */
    size_t url_package_levels;  /* how many names of such a file's path lead to what is left out; 0 for all */
    /* Folders that are left out unread: named after a URL with a user, or quickly made anew from the rest. */
    const char *url_folders;
};

/* Ends with a NULL `tool`. */
extern const struct cache_kind cache_kinds[];
