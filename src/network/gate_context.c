#include "network/gate_context.h"

#include <stdarg.h>
#include <stdio.h>

enum { WARNING_SIZE = 1024 };

bool gate_context_judge(const struct gate_context *context, const char *name, const struct endpoint *endpoint,
                        struct verdict *verdict)
{
    bool allowed = name ? verdict_for_name(&context->rules, name, endpoint->port, verdict)
                        : verdict_for_address(&context->rules, &endpoint->address, endpoint->port, verdict);
    return allowed || host_learning_admits(context->learning, &context->rules, name, endpoint, verdict);
}

bool gate_context_judge_server(const struct gate_context *context, const char *host, uint16_t port,
                               struct verdict *verdict)
{
    struct endpoint endpoint = { .port = port };
    return gate_context_judge(context, address_parse(host, &endpoint.address) ? NULL : host, &endpoint, verdict);
}

bool gate_context_allows(const struct gate_context *context, const char *name, const struct endpoint *endpoint)
{
    struct verdict verdict;
    bool allowed = gate_context_judge(context, name, endpoint, &verdict);
    if (!allowed)
        gate_context_deny(context, &verdict);
    return allowed;
}

void gate_context_deny(const struct gate_context *context, const struct verdict *verdict)
{
    host_learning_note_denial(context->learning, verdict);
    context->listener->denied(context->owner, verdict);
}

void gate_context_warn(const struct gate_context *context, const char *format, ...)
{
    char text[WARNING_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    context->listener->warned(context->owner, text);
}
