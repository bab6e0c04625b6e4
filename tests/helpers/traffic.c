/* Makes and times TCP traffic for the benchmarks.
 *
 *   traffic serve                      prints its loopback port, and serves one client at a time
 *   traffic HOST PORT ACTION COUNT     prints the mean time of the action, in milliseconds
 *
 * The actions are "connect" (and hear one byte), "lookup" (the same after a look-up), and "upload" and "download" (of
 * one MiB). */
#include "base/address.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <err.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>

static char block[1 << 20];

static bool receive(int fd, size_t size)
{
    return recv(fd, block, size, MSG_WAITALL) == (ssize_t)size;
}

/* A client sends an action's first letter. */
static void serve_client(int fd)
{
    if (!receive(fd, 1))
        return;
    char action = block[0];
    while (action == 'd' ? write_all(fd, block, sizeof(block)) == 0 : action == 'u' && receive(fd, sizeof(block)))
        continue;
    write_all(fd, block, 1);
}

static void serve(void)
{
    union socket_address address;
    socklen_t size = endpoint_to_socket(&(struct endpoint){ .address = address_loopback_ipv4 }, &address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address.any, size) < 0 || listen(listener, 16) < 0 ||
        getsockname(listener, &address.any, &size) < 0)
        err(1, "listen");
    dprintf(STDOUT_FILENO, "%u\n", ntohs(address.ipv4.sin_port));
    signal(SIGPIPE, SIG_IGN);
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
        serve_client(fd);
    err(1, "accept");
}

static struct addrinfo *look_up(const char *host, const char *port)
{
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
        errx(1, "cannot look up %s", host);
    return found;
}

static void converse(const struct addrinfo *server, char action, long blocks)
{
    AUTO_CLOSE int fd = socket(server->ai_family, SOCK_STREAM, 0);
    if (connect(fd, server->ai_addr, server->ai_addrlen) < 0 || write_all(fd, &action, 1) < 0)
        err(1, "connect");
    while (blocks--)
        if (action == 'u' ? write_all(fd, block, sizeof(block)) < 0 : !receive(fd, sizeof(block)))
            err(1, "transfer");
    if ((action == 'u' && shutdown(fd, SHUT_WR) < 0) || !receive(fd, 1))
        err(1, "finish");
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "serve"))
        serve();
    if (argc != 5)
        errx(2, "usage: traffic serve | HOST PORT ACTION COUNT");
    struct addrinfo *server = look_up(argv[1], argv[2]);
    char action = argv[3][0];
    bool bulk = action == 'u' || action == 'd';
    long count = strtol(argv[4], NULL, 10);
    uint64_t start_us = clock_now_us();
    for (long left = bulk ? 1 : count; left > 0; left--) {
        if (action == 'l')
            freeaddrinfo(look_up(argv[1], argv[2]));
        converse(server, action, bulk ? count : 0);
    }
    printf("%f\n", (double)(clock_now_us() - start_us) / 1000 / (double)count);
    freeaddrinfo(server);
    return 0;
}
