/* Replaced by os/file_copy.h and workspace/stage/git_index.h. */
#pragma once

#include "os/file_copy.h"
#include "os/locate.h"
#include "workspace/stage/git_index.h"
#include "workspace/stage/stage.h"

#define copy_contents(from, to) file_copy_contents(from, to, NULL)
