/* One value of --secret: NAME@HOST[:PORT], or NAME?@HOST[:PORT] for a variable that may be unset. */
#pragma once

#include "policy/network_rules.h"

enum { SECRET_NAME_SIZE = 128 };

struct secret_rule {
    char name[SECRET_NAME_SIZE];
    bool optional;
    struct host_pattern host; /* a name, a wildcard or one address; its port is never 0 */
};

/* The part after the "@". */
int secret_host_parse(const char *text, struct host_pattern *host, cordon_error *error);
/* No message quotes what may be a value. */
int secret_rule_parse(const char *text, struct secret_rule *rule, cordon_error *error);
