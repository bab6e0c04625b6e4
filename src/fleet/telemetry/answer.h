/* TRANSITION */
#pragma once

#include "fleet/query/query.h"

#define ANSWER_FLAG QUERY_FLAG
#define answer_main query_main
