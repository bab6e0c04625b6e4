/* Tells the keeper of what commands are refused. No command waits for that, and a flood costs little. */
#pragma once

#include "protocol/channel.h"
#include "protocol/denial.h"

void denial_reports_open(struct channel *keeper);
/* One of the last few is not sent again, and none while the keeper lags. */
void denial_reports_send(uint32_t slot, const struct denial_report *report);
/* Programs meet missing folders all the time, so only the last few such paths are kept, until their command ends. */
void denial_reports_note_no_folder(uint32_t slot, const char *path);
void denial_reports_end_command(uint32_t slot);
/* A command is about to begin, for which nothing is a repeat. */
void denial_reports_forget(void);
