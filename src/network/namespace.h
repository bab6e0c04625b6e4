#pragma once

#include "os/network_namespace.h"

#define namespace_raise_loopback network_namespace_raise_loopback
