/* Tells the keeper of what commands are refused. No command waits for that, and a flood costs little. */
#pragma once

#include "protocol/channel.h"
#include "protocol/denial.h"

void denial_reports_open(struct channel *keeper);
/* One of the last few is not sent again, and none while the keeper lags. */
void denial_reports_send(uint32_t slot, const struct denial_report *report);
/* A command is about to begin, for which nothing is a repeat. */
void denial_reports_forget(void);
