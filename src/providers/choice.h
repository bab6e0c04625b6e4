#pragma once

#include "providers/registry/choice.h"
