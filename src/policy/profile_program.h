/* The program that a profile is for, which is known by the last name of its path. */
#pragma once

#include "policy/profile.h"

/* Whether the built-in profile of the program's own name is for it. Parses nothing, since every run asks. */
bool profile_program_is_known(const char *program);
/* Puts the profile's arguments after the program, if `argv` starts it. Accepts a NULL profile. */
void profile_program_add_arguments(const struct profile *profile, struct strings *argv);
