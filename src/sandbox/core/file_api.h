/* The keeper's part in the file API: it hands a client's socket to the guest, and reads none of the bytes. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Serves a message of RANGE_FILES. Only a malformed one fails: any other trouble is told on the socket it carries. */
int file_api_forward(struct keeper *keeper, struct message *message, cordon_error *error);
