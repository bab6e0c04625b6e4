/* Replaced by os/process.h. */
#pragma once

void process_release_code(void);
#define harden_code process_release_code
