#include "client/outcome.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = { "exited",       "signaled",     "timeout", "out_of_memory", "cpu_limit",
                                         "output_limit", "energy_limit", "killed",  "refused",       "failed" };
    return names[outcome];
}

json_t *capability_names(capability_set set)
{
    json_t *names = json_array();
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        if (set & capability_bit(i))
            json_array_append_new(names, json_string(capability_table[i].name));
    return names;
}

/* What decides the status comes before "wall_ms": see result_parse_start. */
json_t *result_skeleton(enum outcome outcome, const char *error, json_t *enforcement)
{
    return json_pack("{si ss sn sn so sn sn sn sn sn sn so s[] s[] s[] s[] s[] sn s[] sn}", "schema_version",
                     SCHEMA_VERSION, "outcome", outcome_name(outcome), "exit_code", "signal", "error", json_text(error),
                     "wall_ms", "cpu_ms", "peak_memory_bytes", "mode", "tier", "provider", "enforcement", enforcement,
                     "missing", "limits_hit", "denials", "denials_observed", "notices", "step", "held", "cannot_undo");
}

json_t *result_blank(enum outcome outcome, const char *error)
{
    json_t *enforcement = json_object();
    for (int area = 0; area < AREA_COUNT; area++)
        json_object_set_new(enforcement, area_names[area],
                            json_pack("{ss ss}", "status", "unverified", "detail", "nothing was started"));
    return result_skeleton(outcome, error, enforcement);
}
