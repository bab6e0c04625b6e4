/* libcurl, loaded at run time (see os/library.h). */
#pragma once

#include "base/error.h"

#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(ROW)                                                                                         \
    ROW(easy_cleanup)                                                                                                  \
    ROW(easy_getinfo)                                                                                                  \
    ROW(easy_init) ROW(easy_perform) ROW(easy_recv) ROW(easy_reset) ROW(easy_send) ROW(easy_setopt) ROW(easy_strerror)

struct libcurl {
#define MEMBER(name) typeof(curl_##name) *name; // NOLINT(bugprone-macro-parentheses)
    LIBCURL_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct libcurl libcurl;

int libcurl_load(cordon_error *error);
