/* Blocking transfers between two connected Unix stream sockets, for a thread that has nothing else to do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { STREAM_THREAD_STACK_BYTES = 256 * 1024 };

/* Waits until `from` can be read. False once `to` has hung up, so that nobody is left to read it for. */
bool stream_await_input(int from, int to);
/* The descriptors go with the first byte, and stay the caller's. */
bool stream_send(int to, const char *bytes, size_t size, const int *fds, size_t fd_count);
/* Passes bytes, descriptors and half-closes both ways, until both have ended. */
void stream_join(int client, int server);
