/* Replaced by workspace/journal/interrupt.h. */
#pragma once

#include "workspace/journal/interrupt.h"
