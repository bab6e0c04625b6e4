/* What the gate and cordon-tls say to each other. Both are of one release. */
#pragma once

enum tls_message {
    TLS_AUTHORITY = 1, /* gate: u32 size of the authority's key, the key, and its certificate */
    TLS_TRUST,         /* gate: u8 whether the system's file of authorities is believed; further ones, as PEM */
    TLS_SERVER_TRUST,  /* gate: servers, as strings HOST:PORT; authorities for those alone, as PEM */
    TLS_SECRET,        /* gate: its name, value and placeholder, as strings; they are numbered from 0 */
    TLS_CONNECTION,    /* gate: the host, u16 port, u8 whether it is plain HTTP, the names and values of its
                          headers, a u8 for each of its secrets; the socket that leads to the client, and the server's */
    TLS_WARNING,       /* helper: a text for the user */
};
