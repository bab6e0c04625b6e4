/* Unix sockets that have a name among the files. They are reached through a descriptor, so that the file is the one
 * that was checked, and its path may be of any length. These return -1 with errno set. */
#pragma once

/* A path-only descriptor. A link on the way is ELOOP, and any other kind of file ENOTSOCK. */
int socket_file_open(const char *path);
/* `type` is as for socket(2). Waits while the server's queue is full. */
int socket_file_connect(int file, int type);
/* Whether its server takes streams. The server of a stream notices nothing. ECONNREFUSED if there is none. */
int socket_file_is_stream(int file);
