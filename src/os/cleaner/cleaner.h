/* Replaced by os/cleaner.h. */
#pragma once

#include "os/cleaner.h"
