/* Signals by name. */
#pragma once

/* Takes "TERM" or "SIGTERM" in any letter case, or a number. Returns 0 for what is no signal here. */
int signal_name_parse(const char *text);
