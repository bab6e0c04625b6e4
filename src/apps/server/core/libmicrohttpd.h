/* libmicrohttpd, loaded at run time (see os/library.h). */
#pragma once

#include "base/error.h"

#include <microhttpd.h>

#define LIBMICROHTTPD_FUNCTIONS(ROW)                                                                                   \
    ROW(add_response_header)                                                                                           \
    ROW(create_response_for_upgrade)                                                                                   \
    ROW(create_response_from_buffer)                                                                                   \
    ROW(create_response_from_callback)                                                                                 \
    ROW(create_response_from_fd64)                                                                                     \
    ROW(destroy_response)                                                                                              \
    ROW(get_connection_info)                                                                                           \
    ROW(get_connection_values_n)                                                                                       \
    ROW(http_unescape)                                                                                                 \
    ROW(lookup_connection_value)                                                                                       \
    ROW(queue_response) ROW(set_connection_option) ROW(start_daemon) ROW(stop_daemon) ROW(upgrade_action)

struct libmicrohttpd {
#define MEMBER(name) typeof(MHD_##name) *name; // NOLINT(bugprone-macro-parentheses)
    LIBMICROHTTPD_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct libmicrohttpd mhd;

int libmicrohttpd_load(cordon_error *error);
