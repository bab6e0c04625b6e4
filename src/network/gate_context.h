/* What every part of the gate needs: the rules, the way to the guest, and the way to tell the gate's owner. */
#pragma once

#include "network/host_learning.h"
#include "protocol/channel.h"

struct gate_listener {
    void (*denied)(void *owner, const struct verdict *verdict);
    /* Something that the policy allows did not work, for a reason that the command cannot see. */
    void (*warned)(void *owner, const char *text);
    /* Only under --ask: a connection now waits for the rules to change. */
    void (*asked)(void *owner, const struct verdict *verdict);
};

struct gate_context {
    struct loop *loop;
    struct host_rules rules;
    struct host_learning *learning; /* NULL, but for `cordon learn` */
    struct channel *channel;        /* NULL while no guest is attached */
    const struct gate_listener *listener;
    void *owner;
};

/* Whether the rules allow the port of `name`, or of the address if that is NULL. */
bool gate_context_judge(const struct gate_context *context, const char *name, const struct endpoint *endpoint,
                        struct verdict *verdict);
/* The same for the server name in a TLS hello, which may be an address. */
bool gate_context_judge_server(const struct gate_context *context, const char *host, uint16_t port,
                               struct verdict *verdict);
/* As gate_context_judge, but a denial is reported. */
bool gate_context_allows(const struct gate_context *context, const char *name, const struct endpoint *endpoint);
void gate_context_deny(const struct gate_context *context, const struct verdict *verdict);
void gate_context_warn(const struct gate_context *context, const char *format, ...) PRINTF_LIKE(2, 3);
