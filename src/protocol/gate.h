/* What the gate (src/network) and the guest's half of it say to each other, and the addresses that both know. */
#pragma once

#include "protocol/guest.h"

/* A sandbox with a gate needs this as its /etc/resolv.conf, and net.ipv4.ip_unprivileged_port_start = 0. The last two
 * lines stop glibc and musl from trying each name again under a local domain, which would show as a second denial. */
#define GATE_RESOLVER_ADDRESS "127.64.0.53"
#define GATE_RESOLV_CONF "nameserver " GATE_RESOLVER_ADDRESS "\nsearch .\noptions ndots:0\n"

/* In a sandbox with secrets, a private folder holds the authorities that programs are to trust: the sandbox's and the
 * user's own, and then those with the system's, as PEM and as a Java key store. */
#define GATE_TRUST_FOLDER "/run/cordon"
#define GATE_TRUST_ADDED GATE_TRUST_FOLDER "/added.pem"
#define GATE_TRUST_ALL GATE_TRUST_FOLDER "/all.pem"
#define GATE_TRUST_FOR_JAVA GATE_TRUST_FOLDER "/all.jks"

/* The Nth name that is looked up, from 0, has the address GATE_FIRST_NAME_ADDRESS + N (127.65.0.1 and on). */
enum { GATE_FIRST_NAME_ADDRESS = 0x7f410001, GATE_MAX_NAMES = 1024, GATE_MAX_CONNECTIONS = 2048 };

/* An endpoint is as endpoint_put writes it. A list of ports is a u16 count and a u16 for each. */
enum gate_message {
    GATE_OPEN = RANGE_GATE + 1, /* keeper: the list of ports that lead outward, then endpoints to listen on, where an
                                   unspecified address takes its whole family; if it has them, the sockets that see
                                   each TCP_SEGMENT_SYN, by family; once */
    GATE_LOOKUP,                /* guest: a name, as a string; the id is echoed */
    GATE_ANSWER,                /* keeper: u32 address, or 0 for a refusal; the list of ports to listen on there */
    GATE_CONNECTION,            /* guest: the endpoint that was dialled; the accepted socket */
    GATE_DIAL,            /* keeper: u32 port of a server inside; the id is echoed. With the id and the port 0, the
                             list of published ports follows, and only a guest that cannot watch them answers */
    GATE_DIALLED,         /* guest: the connected socket, or no descriptor */
    GATE_CANNOT_LISTEN,   /* guest: an endpoint, a u16 of error_code.h */
    GATE_REACH,           /* guest: the endpoint that a client is connecting to; an id, not 0, for these three */
    GATE_REACHED,         /* keeper: u32 1 once the server has accepted; 0, also after that, to refuse */
    GATE_CLIENT,          /* guest: the client's connection, after GATE_REACHED; no descriptor to give up */
    GATE_SERVED,          /* guest: u32 published port, on which a server now listens or is about to */
    GATE_UNSERVED,        /* guest: u32 published port, on which none does any more */
    GATE_CONFIRM,         /* guest: asks for GATE_CONFIRMED, once all before this has been acted on */
    GATE_CONFIRMED,       /* keeper */
    GATE_TRUST,           /* keeper: the user's files of authorities, as strings; the sandbox's authority, as PEM; once,
                             after GATE_OPEN */
    GATE_STAND_BY,        /* keeper: in place of GATE_OPEN, which then comes before the first GATE_ANSWER or change */
    GATE_CANNOT_STAND_BY, /* guest */
    GATE_RULES_CHANGED,   /* keeper: further endpoints to listen on; earlier answers no longer hold */
    GATE_RULES_TAKEN,     /* guest: the answer to each of those */
    GATE_ANY_PORT,        /* keeper: asks for guest/any_port.h; before the first command */
    GATE_CONNECT,         /* keeper: as GATE_DIAL, but for a caller, and with or without a gate */
    GATE_CONNECTED,       /* guest: as GATE_DIALLED */
};
