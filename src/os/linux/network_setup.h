/* The loopback interface of a network namespace. */
#pragma once

#include <stdbool.h>

enum { LOOPBACK_INDEX = 1 };

/* Brings loopback up in a new network namespace, and gives it a second address of each family. Needs CAP_NET_ADMIN
 * there. Safe between clone and exec. -1 with errno. */
int loopback_raise(void);
/* Lets any process listen on ports below 1024 in this thread's network. -1 with errno set. Safe between clone and exec.
 */
int network_open_low_ports(void);
/* Whether no interface other than loopback has an IPv4 address. */
bool loopback_is_alone(void);
