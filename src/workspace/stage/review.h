/* What a stage's owner can do with it. Most of it needs a stage that is open, with its roots found. */
#pragma once

#include "workspace/stage/apply.h"
#include "workspace/stage/commit.h"
#include "workspace/stage/conflicts.h"
#include "workspace/stage/diff.h"
#include "workspace/stage/report.h"
#include "workspace/stage/scan.h"
#include "workspace/stage/stage.h"
