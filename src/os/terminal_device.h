/* Telling whether two descriptors lead to one terminal. */
#pragma once

#include <sys/types.h>

/* The same for every way to a terminal, /dev/tty included; 0 for anything else. */
dev_t terminal_device(int fd);
