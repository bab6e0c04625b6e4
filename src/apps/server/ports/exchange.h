/* The proxy: one request, passed to a port inside a sandbox on a connection of its own.
 *
 *   client ── libmicrohttpd ── traffic.h ── proxy/inward.h ──► keeper ──► the server inside
 *          ◄───────────────────────────────── proxy/outward.h ◄──
 *
 * Neither side's framing reaches the other, and a connection inside never carries a second request. */
#pragma once

#include "apps/server/core/request.h"

/* Takes the place of finding a route and checking access. Leaves request->exchange for the rest. */
int exchange_begin(struct request *request, const char *method);
int exchange_feed(struct request *request, const char *bytes, size_t size);
/* Accepts NULL. */
void exchange_free(struct exchange *exchange);
