#include "providers/container/engine.h"

#include "base/scope.h"

int engine_connect(struct helper_link *link, const char *job, int channel, cordon_error *error)
{
    const int fds[] = { -1, -1, -1, -1, [ENGINE_CHANNEL_FD] = channel };
    return helper_link_open(link, &(struct helper){ job, .fds = fds, .fd_count = COUNT_OF(fds) }, "container", error);
}

json_t *engine_ask_once(const char *job, uint16_t type, const char *address, json_t *request, cordon_error *error)
{
    AUTO_JSON json_t *taken = request;
    AUTO(helper_link_close) struct helper_link link = { 0 };
    int status = json_object_set_new(taken, "address", json_text(address)) < 0 ? fail_memory(error)
                                                                               : engine_connect(&link, job, -1, error);
    return status < 0 ? NULL : helper_link_ask(&link, type, taken, error);
}
