/* The guest's side of protocol/measure.h. */
#pragma once

#include "protocol/channel.h"

void measuring_answer(struct channel *channel);
