/* Cordon's own words, on stderr. They often quote a sandbox, so each line is made printable. */
#pragma once

#include "base/list.h"

void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same, in the form that the API's listeners take. */
void say_line(const char *line);
void say_all(const struct strings *lines);
