/* One query, put to several hosts side by side. This host replies on a thread, and the others over ssh. */
#pragma once

#include "fleet/placement/host_list.h"
#include "os/loop.h"

struct host_query {
    /* The owner sets these and zeroes the rest. The list must outlive the query, and must not grow. */
    struct host_list *hosts;
    const json_t *request; /* see fleet/wire/query_format.h */
    uint64_t work_ms;      /* how long a host may take to reply, beyond its own `timeout` */

    struct host_call *calls; /* one for each host */
    struct loop loop;
};

#define AUTO_HOST_QUERY __attribute__((cleanup(host_query_free))) struct host_query

/* Waits until one host's entry in the list has its reply, validated, or its error. If that is another host, all the
 * other hosts are asked meanwhile. Production hosts are never contacted: they fail with CORDON_ERROR_REFUSED. */
void host_query_await(struct host_query *query, size_t index);
void host_query_await_all(struct host_query *query);
/* Gives up on the hosts that have not replied. */
void host_query_free(struct host_query *query);
