/* QEMU as a virtual machine monitor. */
#pragma once

#include "providers/vm/monitor.h"

extern const struct monitor qemu_monitor;
