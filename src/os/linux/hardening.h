/* Replaced by os/hardening.h. */
#pragma once

#include "os/hardening.h"
