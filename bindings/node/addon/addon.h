/* The Node addon: one function, which runs a named operation of the library at once or on a thread of its own.
 *
 * Arguments are copied out of JavaScript before it starts, and its reply into JavaScript after it has ended. So a
 * thread touches nothing of Node's, and can outlive the worker that started it. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "cordon.h"

#include <node_api.h>
#include <stdatomic.h>

enum { CALL_MAX_ARGUMENTS = 5 };

/* The letters of a signature. An optional text and a list may be undefined, which is NULL. */
enum kind {
    KIND_TEXT = 't',
    KIND_OPTIONAL_TEXT = 'o',
    KIND_LIST = 'l',
    KIND_NUMBER = 'n',
    KIND_BYTES = 'b',
    KIND_POLICY = 'P',
    KIND_COMMAND = 'C',
    KIND_EXEC = 'E',
    KIND_RESULT = 'R',
    KIND_SANDBOX = 'S',
    KIND_FILE = 'F',
    KIND_CANCEL = 'K',
};

/* JavaScript holds one reference, and each call that uses it another. */
struct handle {
    enum kind kind;
    void *pointer;
    int fds[3]; /* closed with it: a command's ends of its pipes, or the wakeup that cancels a call */
    atomic_int references;
};

/* Takes `pointer`. */
struct handle *handle_new(enum kind kind, void *pointer, cordon_error *error);
void handle_drop(struct handle *handle);
/* Takes the reference. Once the value is released or collected, or its worker ends, the calls that use it are ended. */
napi_value handle_to_value(napi_env env, struct handle *handle);
/* Returns a new reference, or NULL for another kind or a value that was released. */
struct handle *handle_from_value(napi_env env, napi_value value, enum kind kind);
void handle_release_value(napi_env env, napi_value value);

struct argument {
    char *text;
    struct strings list;
    int number;
    struct buffer bytes;
    struct handle *handle;
};

struct reply {
    int number;
    bool number_is_fd; /* which is closed unless it reaches JavaScript */
    char *text;
    struct buffer bytes;
    struct handle *handle;
};

struct operation {
    const char *name, *signature;
    int (*run)(const struct argument *in, struct reply *out, cordon_error *error);
};

const struct operation *operation_find(const char *name);

int value_to_argument(napi_env env, napi_value value, enum kind kind, struct argument *argument, cordon_error *error);
void argument_free(struct argument *argument);
/* {number, text, bytes, handle}, or after a failure {code, errno, message}. */
napi_value value_from_reply(napi_env env, struct reply *reply);
napi_value value_from_error(napi_env env, const cordon_error *error);
void reply_free(struct reply *reply);
