/* Finds and sends the files that commands wrote to places which end with the sandbox. See protocol/unsaved.h. */
#pragma once

#include "protocol/channel.h"
#include "protocol/file_api.h"
#include "protocol/unsaved.h"

/* Takes GUEST_WATCH_UNSAVED, before any command has run. */
int unsaved_scan_watch(struct cursor *body, cordon_error *error);
/* Tells the keeper if there seem to be any. Walks no tree that a command has made. */
void unsaved_scan_report(struct channel *channel);
/* FILES_UNSAVED_OUT. */
int unsaved_scan_serve(struct files_link *link, const struct files_request *request, cordon_error *error);
