/* The processor's support for virtual machines. */
#pragma once

#include <stdbool.h>

/* Whether the processor has it and this user may use it. Only a boot tells whether it works. */
bool virtualization_available(void);
