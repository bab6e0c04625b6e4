/* Finishes or undoes what killed processes left of stages and commits. */
#pragma once

/* It costs one listing of a folder that is normally empty. */
void stage_sweep(void);
