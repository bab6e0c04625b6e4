/* What a person or a model should be told about a run. */
#pragma once

#include "base/json.h"

/* Appends a line for each fact worth telling, and none for a command that simply ran. */
void result_summarize(const json_t *result, struct strings *lines);
/* One of its denials in words, with the remedy. Allocates; NULL when out of memory. */
char *denial_describe(const json_t *denial);
