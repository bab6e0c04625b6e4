/* Replaced by workspace/stage/review.h. */
#pragma once

#include "workspace/stage/review.h"
