#include "fleet/local/explain.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/outcome.h"
#include "fleet/local/explain_paths.h"
#include "policy/network_verdict.h"
#include "policy/policy.h"
#include "providers/common/image_view.h"
#include "sandbox/candidates.h"
#include "sandbox/provider_trial.h"
#include "sandbox/snapshot/restore.h"
#include "sandbox/snapshot/stored_policy.h"
#include "store/snapshot/catalogue.h"

#include <string.h>

enum { MAX_SUBJECTS = 4096 };

struct choice {
    struct plan *plan;
    const struct provider *provider;
    struct offer offer;
    json_t *passed_over;
};

static int try_provider(void *context, const struct candidate *candidate, cordon_error *error)
{
    struct choice *choice = context;
    int status = provider_trial(candidate->provider, choice->plan, &choice->offer, error);
    if (status == 0 && choice->plan->needs_broker && !(choice->offer.capabilities & CAN(RULES_BY_NAME)) &&
        (status = plan_use_mounts(choice->plan, error)) == 0)
        status = provider_trial(candidate->provider, choice->plan, &choice->offer, error);
    if (status == 0 && candidate->must_suffice)
        status = offer_check(&choice->offer, choice->plan, error);
    if (status == 0)
        choice->provider = candidate->provider;
    else
        json_array_append_new(choice->passed_over, json_pack("{ss so}", "provider", candidate->provider->name, "reason",
                                                             json_text(error->message)));
    return status;
}

/* Whether the guard's rules hold: as the command runs, or when its stage is committed. */
static bool is_guarded(const struct choice *choice)
{
    capability_set offered = choice->offer.capabilities;
    return offered & CAN(RULES_BY_NAME) || choice->plan->policy->stage || choice->provider->transfer ||
           (offered & choice->plan->required & CAN(NESTED_SANDBOXES));
}

static bool closes_sockets(const struct choice *choice)
{
    return choice->offer.capabilities & CAN(HOST_SOCKET_FILES);
}

static json_t *explain_host(const struct plan *plan, const char *subject, cordon_error *error)
{
    struct verdict verdict;
    if (verdict_for_subject(plan->policy, subject, &verdict, error) < 0)
        return NULL;
    return json_pack("{so ss so ss so sn so}", "subject", json_text(subject), "kind", "network", "target",
                     json_text(verdict.target), "access", verdict.allowed ? "allowed" : "denied", "rule",
                     json_text(verdict.rule), "rule_path", "remedy",
                     json_text(verdict.remedy[0] ? verdict.remedy : NULL));
}

/* A file of that name wins, so "./" makes sure of a path. */
static bool is_host(const char *subject)
{
    if (strstr(subject, "://"))
        return true;
    return !strchr("./~", subject[0]) && !strchr(subject, '/') && access(subject, F_OK) < 0 &&
           (strpbrk(subject, ".:") || strcmp(subject, "localhost") == 0);
}

static json_t *explain_subjects(const struct choice *choice, const char *const *subjects, cordon_error *error)
{
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; subjects && subjects[i]; i++) {
        if (i == MAX_SUBJECTS || !subjects[i][0]) {
            error_set(error, CORDON_ERROR_INVALID, "name up to %d paths and hosts, none of them empty", MAX_SUBJECTS);
            return NULL;
        }
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        json_t *verdict = is_host(subjects[i]) ? explain_host(choice->plan, subjects[i], error)
                                               : explain_paths_judge(choice->plan, is_guarded(choice),
                                                                     closes_sockets(choice), subjects[i], error);
        if (json_array_append_new(list, verdict) < 0)
            return NULL;
    }
    return take_pointer(&list);
}

static json_t *variable_names(const struct plan *plan)
{
    AUTO(strings_free) struct strings names = { 0 };
    strings_add_all(&names, &plan->env);
    for (size_t i = 0; i < plan->stated_env.count; i++)
        strings_assign(&names, plan->stated_env.items[i]);
    for (size_t i = 0; i < names.count; i++)
        names.items[i][strcspn(names.items[i], "=")] = '\0';
    return json_texts(&names);
}

/* Whatever no rule speaks of is the image's, and not the host's. */
static void show_image(const struct plan *plan, json_t *paths, json_t *verdicts)
{
    size_t index;
    json_t *verdict;
    json_array_insert_new(paths, 0,
                          json_pack("{ss ss ss so}", "path", "/", "access", "read", "rule", "image", "source",
                                    json_text(plan->policy->image)));
    json_array_foreach (verdicts, index, verdict)
        if (text_equal(json_member_text(verdict, "kind"), "path") &&
            text_equal(json_member_text(verdict, "rule"), "default"))
            json_object_update_new(verdict, json_pack("{ss ss}", "access", "image", "rule", "image"));
}

static json_t *explain(struct plan *plan, const char *const *subjects, cordon_error *error)
{
    AUTO_JSON json_t *passed_over = json_array();
    struct choice choice = { .plan = plan, .passed_over = passed_over };
    if (candidates_try(plan, try_provider, &choice, error) < 0)
        return NULL;
    if (!(choice.offer.capabilities & CAN(CACHES)) && view_has_caches(&plan->view) &&
        plan_leave_out_caches(plan, error) < 0)
        return NULL;
    if (plan->restored && choice.provider->snapshots && restore_fit_plan(plan, choice.provider, error) < 0)
        return NULL;
    for (size_t i = 0; i < plan->missing_grants.count; i++)
        strings_add_format(&plan->notices, "a run would make the folder '%s' for --write",
                           plan->missing_grants.items[i]);
    struct entry *home = view_home_to_keep(&plan->view);
    if (home)
        home->is_home_to_keep = choice.offer.capabilities & CAN(KEPT_HOME);
    bool has_image = choice.offer.capabilities & CAN(IMAGE_ROOT);
    if (has_image)
        image_view_trim_plan(plan);
    AUTO_JSON json_t *verdicts = explain_subjects(&choice, subjects, error);
    if (!verdicts)
        return NULL;
    json_t *paths = explain_paths_list(plan, is_guarded(&choice), closes_sockets(&choice));
    if (has_image)
        show_image(plan, paths, verdicts);
    json_t *report =
        json_pack("{si ss ss ss sO so so so so so so so sO}", "schema_version", SCHEMA_VERSION, "mode",
                  mode_name(plan->isolation.mode), "tier", tier_name(choice.provider->tier), "provider",
                  choice.provider->name, "passed_over", passed_over, "required", capability_names(plan->required),
                  "missing", capability_names(plan->wanted & ~choice.offer.capabilities), "remedies",
                  offer_remedies(&choice.offer, plan->wanted), "policy", plan_policy_json(plan), "paths", paths, "env",
                  variable_names(plan), "notices", json_texts(&plan->notices), "subjects", verdicts);
    if (report && plan->registries && json_object_set(report, "registries", plan->registries) < 0)
        json_decref(take_pointer(&report));
    if (!report)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return report;
}

json_t *local_explain(const cordon_policy *policy, const char *const *subjects, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = policy && policy->from ? catalogue_read(policy->from, error) : NULL;
    AUTO_POLICY cordon_policy *resolved = snapshot ? stored_policy_resolve(snapshot, policy, error) : NULL;
    if (policy && policy->from && !resolved)
        return NULL;
    struct plan *plan = plan_make_for_broker(resolved ? resolved : policy, !resolved, error);
    if (plan)
        plan->restored = snapshot;
    json_t *report = plan ? explain(plan, subjects, error) : NULL;
    plan_free(plan);
    return report;
}
