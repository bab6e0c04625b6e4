/* Replaced by os/descriptors.h. */
#pragma once

#include "os/descriptors.h"
