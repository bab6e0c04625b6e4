/* One question, put to several hosts side by side. This host answers on a thread, and the others over ssh. */
#pragma once

#include "base/json.h"
#include "fleet/ssh/call.h"

struct respondent {
    const struct host *host; /* NULL for this one */
    const char *name;
    json_t *answer; /* vetted; NULL after a failure, with `error` */
    cordon_error error;
    bool reached; /* Cordon ran there, whatever it then said */

    /* The rest is the roll's. */
    struct roll *roll;
    bool started, done;
    struct ssh_call *call;
    struct ssh_reply reply;
};

/* Zeroed is empty. The owner sets the first group, and adds every host before it awaits any. */
struct roll {
    const json_t *question;
    uint64_t work_ms; /* how long a host may take to answer, beyond its own `timeout` */

    struct respondent *items;
    size_t count;
    struct loop loop;
};

#define AUTO_ROLL __attribute__((cleanup(roll_free))) struct roll

/* Does nothing for a host that is there already. `host` is borrowed. */
int roll_add(struct roll *roll, const struct host *host, cordon_error *error);
/* Adds the host of that name, or else each with that label. CORDON_ERROR_INVALID if there is none. */
int roll_add_named(struct roll *roll, const struct host_table *hosts, const char *name, cordon_error *error);

/* Waits for one answer. If it is another host's, all the other hosts are asked meanwhile. Production hosts are never
 * contacted: they fail with CORDON_ERROR_REFUSED. */
const struct respondent *roll_await(struct roll *roll, size_t index);
void roll_await_all(struct roll *roll);
/* Gives up on those that have not answered. */
void roll_free(struct roll *roll);
