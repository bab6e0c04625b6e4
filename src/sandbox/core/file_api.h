/* The keeper's whole part in the file API: it hands the client's socket to the guest, and reads none of the bytes. */
#pragma once

#include "sandbox/keeper.h"

/* Serves a message of RANGE_FILES. Only a malformed one fails: any other trouble is told on the socket it carries. */
int keeper_pass_files(struct keeper *keeper, struct message *message, cordon_error *error);
