/* What the user must hear of a stage's or a step's report, beside the patch. */
#pragma once

#include "base/json.h"

void change_notes_say_unshown(const json_t *report);
void change_notes_say_held_back(const json_t *report, const char *tense);
void change_notes_say_held_conflicts(const json_t *report);
void change_notes_say_not_undone(const json_t *report, const char *lead);
void change_notes_say_notices(const json_t *report);
