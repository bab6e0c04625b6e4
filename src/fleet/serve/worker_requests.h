/* The worker's main loop, and its requests that copy files or read records. */
#pragma once

/* Takes the socket, and serves it until it closes or a request fails. */
void worker_serve(int socket, const char *work_dir);
