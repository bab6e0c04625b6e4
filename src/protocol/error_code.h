/* The causes of failed system calls, as they cross the wire. Each system numbers errno in its own way, and the two ends
 * of a channel may run different systems. The codes equal Linux's numbers, which is what release 0.1.0 sends. */
#pragma once

#include <stdint.h>

/* 0 stays 0. A cause that only one system has keeps its number, unless the table gives that number another meaning:
 * then it becomes EIO. */
uint16_t error_code_from_errno(int cause);
int error_code_to_errno(uint32_t code);
