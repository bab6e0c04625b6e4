/* Replaced by store/store.h. */
#pragma once

#include "store/store.h"
