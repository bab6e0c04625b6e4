/* Replaced by os/process_tree.h. */
#pragma once

#include "os/linux/proc.h"
#include "os/process_tree.h"
