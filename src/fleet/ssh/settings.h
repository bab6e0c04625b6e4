/* The files that ssh is given for a host, in the state folder:
 *
 *   ssh/KEY            the shared connection's socket
 *   ssh/KEY.config     what Cordon requires, then the user's and the system's config, then Cordon's defaults
 *   ssh/KEY-cert.pub   what cert_command last printed
 *
 * Unlike options on the command line, a file also reaches the ssh of a jump host, and can yield to the user's. */
#pragma once

#include "policy/ssh_hosts.h"

#include <limits.h>

struct ssh_settings {
    char socket[PATH_MAX], config[PATH_MAX], certificate[PATH_MAX];
};

int ssh_settings_write(const struct host *host, struct ssh_settings *settings, cordon_error *error);
