/* Replaced by store/sandbox_folder.h, store/sandbox_id.h and store/state_folder.h. */
#pragma once

#include "store/sandbox_folder.h"
