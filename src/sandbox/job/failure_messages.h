/* What common programs print when they meet one of the sandbox's walls. Each takes one line, in English. */
#pragma once

#include "protocol/denial.h"

bool failure_messages_tell_of_read(const char *line);
bool failure_messages_tell_of_write(const char *line);
/* Fills in the report of a system call that the filter refuses. */
bool failure_messages_name_call(const char *line, struct denial_report *report);

/* These return a credential store's path from the home, or NULL. */
const char *failure_messages_name_store(const char *line);
/* For a program that reads one without a word about it. */
const char *failure_messages_store_of_program(const char *name, size_t length);
