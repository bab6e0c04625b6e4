/* The verb serve. */
#include "api/service.h"
#include "apps/cli/call.h"

static int run_serve(struct call *call)
{
    return service_exec_server(&call->flags, &call->error);
}

static const struct flag serve_flags[] = {
    { "listen", "ADDR", "HOST:PORT, or unix:PATH; by default server.sock in the state folder" },
    { "tls-cert", "FILE", "serve HTTPS with this certificate chain, in PEM" },
    { "tls-key", "FILE", "the certificate's private key, in PEM" },
    { "allow-plain-http", NULL, "listen beyond loopback without TLS, so that tokens travel in the clear" },
    { "domain", "NAME[:PORT]",
      "sandboxes' ports are at PORT-ID.NAME; by default under localhost, for clients on loopback" },
    { "capacity", "N", "live sandboxes at once, for all tokens together; by default 4 for each GiB of RAM" },
    { "idle-timeout", "DURATION", "close a connection that moves no bytes for this long; by default 2m" },
    { "max-connections", "N", "connections at once; by default 1024" },
    { "max-upload", "SIZE", "the most that one request may upload; by default 8G" },
    { 0 },
};

const struct verb verb_serve = {
    .name = "serve",
    .usage = "[OPTIONS]",
    .summary = "serve the HTTP API and the E2B protocol",
    .flags = serve_flags,
    .run = run_serve,
};
