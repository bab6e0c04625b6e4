/* Where Cordon's own files are. Each path is absolute; none need exist. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* HOME, else the account's. */
int place_home(char out[PATH_MAX], cordon_error *error);
/* CORDON_STATE_DIR, else the XDG state directory's "cordon". No sandbox sees it. */
int place_state(char out[PATH_MAX], cordon_error *error);
/* Where it would be without CORDON_STATE_DIR. */
int place_usual_state(char out[PATH_MAX], cordon_error *error);
/* The XDG config directory's "cordon". */
int place_user_config(char out[PATH_MAX], cordon_error *error);
#define PLACE_SYSTEM_CONFIG "/etc/cordon"
/* For a program that stays: moves to "/", since the caller's directory may be on a disk that is to be unmounted. The
 * variables that name the state folder and the config are made absolute first. */
int place_leave_directory(cordon_error *error);

#define GUEST_PROGRAM "cordon-guest"
#define STATIC_HELPER_PROGRAM "cordon-helper-static"
#define DYNAMIC_HELPER_PROGRAM "cordon-helper-dynamic"
#define TLS_HELPER_PROGRAM "cordon-helper-tls"

/* One of those, which must exist. It is found from the file that holds this code, never from PATH or the environment:
 * beside it, else in its installation's libexec, else in the configured one. */
int place_program(const char *name, char out[PATH_MAX], cordon_error *error);
/* The `cordon` command that belongs with them. */
int place_command(char out[PATH_MAX], cordon_error *error);
/* The executable or shared library that holds this code. */
int place_self(char out[PATH_MAX], cordon_error *error);
