/* The keeper's end of a cordon-engine process. */
#pragma once

#include "base/json.h"
#include "providers/container/engine.h"

/* Zeroed has no process. */
struct engine_link {
    pid_t pid;
    int control;
};

/* `wire` stays the caller's, and may be -1. */
int engine_link_open(struct engine_link *link, int wire, cordon_error *error);
/* The same, for another companion that speaks these messages. */
int engine_link_start(struct engine_link *link, const char *companion, int wire, cordon_error *error);
int engine_link_send(struct engine_link *link, enum engine_message type, const json_t *request, cordon_error *error);
/* Sends, and waits for the answer. cordon-engine has a deadline for each of its steps. */
json_t *engine_link_ask(struct engine_link *link, enum engine_message type, const json_t *request, cordon_error *error);
/* Waits for the process to clean up and end. False if it was killed instead. */
bool engine_link_close(struct engine_link *link);
