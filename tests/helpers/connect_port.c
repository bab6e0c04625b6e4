/* connect_port ID PORT: joins its standard input and output to that port in a sandbox, through the public header. */
#include "os/file.h"

#include <cordon.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int inside;

static void copy(int from, int to)
{
    char piece[64 << 10];
    for (ssize_t got; (got = read(from, piece, sizeof(piece))) > 0 && write_all(to, piece, (size_t)got) == 0;)
        continue;
}

static void *send_input(void *unused)
{
    copy(STDIN_FILENO, inside);
    shutdown(inside, SHUT_WR);
    return unused;
}

int main(int argc, char **argv)
{
    cordon_error error;
    pthread_t sender;
    if (argc != 3)
        return 2;
    cordon_sandbox *sandbox = cordon_sandbox_open(argv[1], &error);
    inside = sandbox ? cordon_sandbox_connect(sandbox, (unsigned)strtoul(argv[2], NULL, 10), &error) : -1;
    cordon_sandbox_free(sandbox);
    if (inside < 0) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    if (pthread_create(&sender, NULL, send_input, NULL) != 0)
        return 2;
    copy(inside, STDOUT_FILENO);
    _exit(0);
}
