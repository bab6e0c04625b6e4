/* The compose provider. See compose.h for the processes. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"
#include "providers/common/host_kernel.h"
#include "providers/common/image_mounts.h"
#include "providers/common/image_system.h"
#include "providers/compose/compose.h"
#include "providers/compose/inventory.h"
#include "providers/compose/prepare.h"
#include "providers/compose/project.h"
#include "providers/compose/service_guest.h"
#include "providers/container/engine_address.h"
#include "providers/container/engine_limits.h"
#include "providers/container/leased_folder.h"
#include "store/lease.h"

#include <string.h>

#define ENGINE_LIMITS (CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) | CAN(LIMIT_PIDS))

struct running_stack {
    struct engine_address address;
    struct helper_link link;
    struct leased_folder folder;
    struct project project;
    json_t *answer; /* to ENGINE_RUN */
};

/* An instance's state. Only the main service's has the stack, which it owns. */
struct service_state {
    struct service_guest guest;
    struct running_stack *stack;
};

static const char *untrusted_folder(const struct plan *plan)
{
    return plan->workspace_is_empty ? NULL : plan->workspace;
}

static int probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    char program[PATH_MAX];
    int status = engine_address_find(ENGINE_DOCKER, &address, error);
    if (status < 0 || (status = compose_find(untrusted_folder(plan), program, error)) < 0)
        return status;
    host_kernel_offer(offer, plan);
    offer_mounts_only(offer);
    offer->capabilities |= ENGINE_LIMITS | CAN(HOST_ABSTRACT_SOCKETS);
    offer_withdraw(offer, CAN(IMAGE_ROOT), "a stack's images are those of its Compose file");
    offer_withdraw(
        offer, CAN(SNAPSHOTS),
        "a snapshot could not hold the services' own volumes and databases: use one container, or --tier vm");
    offer_withdraw(offer, CAN(DEVICE_GRANTS), "a stack gets no devices: use --provider docker");
    offer_withdraw(offer, CAN(SOCKET_GRANTS), "a stack gets none of the host's sockets: use --provider docker");
    offer_withdraw(offer, CAN(HOST_NETWORK), "a stack never joins the host's network: use --allow-host");
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES), "a stack reaches hosts by name only: allow a name");
    offer_withdraw(offer, CAN(ROOT_ONLY_FILES), "a service may run as root: grant it no root-only files");
    offer_withdraw(offer, CAN(HOST_SOCKET_FILES), "services run without Landlock: grant no folder that holds a socket");
    offer_withdraw(offer, CAN(LIMIT_CPU_TIME) | CAN(LIMIT_ENERGY), "a command shares its meter with its service");
    if (kernel_landlock_abi() < LANDLOCK_ABI_REFER)
        offer_withdraw(offer, CAN(READ_ONLY_ROOT), "only Landlock can close a service's root: use Linux 5.19 or later");
    if (image_mounts_leave_link_unprotected(plan))
        offer_withdraw(offer, CAN(PROTECTED_PATHS), IMAGE_MOUNTS_LINK_GAP);
    return 0;
}

static void withdraw_limits(struct offer *offer, struct limits applied)
{
    offer_withdraw(offer,
                   (applied.memory_bytes ? 0 : CAN(LIMIT_MEMORY)) | (applied.milli_cpus ? 0 : CAN(LIMIT_CPUS)) |
                       (applied.pids ? 0 : CAN(LIMIT_PIDS)),
                   ENGINE_LIMITS_GAP);
}

static int examine(struct offer *offer, cordon_error *error)
{
    struct engine_address address;
    int status = engine_address_find(ENGINE_DOCKER, &address, error);
    if (status < 0)
        return status;
    json_t *any = engine_limits_json((struct limits){ .memory_bytes = 1, .milli_cpus = 1, .pids = 1 });
    AUTO_JSON json_t *inspected =
        json_pack("{so}", "limits",
                  engine_ask_once(COMPOSE_JOB, ENGINE_EXAMINE, address.text, json_pack("{so}", "limits", any), error));
    if (!inspected)
        return -error->code;
    withdraw_limits(offer, service_guest_limits(inspected));
    return 0;
}

static int make_folder(struct instance *instance, struct running_stack *stack, cordon_error *error)
{
    int status = leased_folder_make(&stack->folder, "stacks", instance->cleaner, error);
    stack->project.folder = stack->folder.path;
    text_print(stack->project.label_instruction, sizeof(stack->project.label_instruction),
               "LABEL " LABEL_STACK "=%s " LABEL_OWNER "=%s", stack->folder.name, stack->folder.owner);
    return status;
}

/* The workspace's source, if that is Cordon's own copy: a stage's, or one sent from another machine
 * (WORK/ID/LABEL/NAME). */
static const char *workspace_copy(const struct instance *instance)
{
    const struct plan *plan = instance->plan;
    const struct entry *entry = view_find(&plan->view, plan->workspace);
    char sandbox_folder[PATH_MAX];
    if (plan->uid == 0 || !entry || entry->kind != ENTRY_BIND || !entry->writable)
        return NULL;
    text_print(sandbox_folder, sizeof(sandbox_folder), "%s", plan->workspace);
    bool is_remote_copy = plan->id[0] && path_to_parent(sandbox_folder) && path_to_parent(sandbox_folder) &&
                          text_equal(path_name(sandbox_folder), plan->id);
    return is_remote_copy || (instance->stage && !text_equal(entry->source, plan->workspace)) ? entry->source : NULL;
}

static json_t *describe(const struct instance *instance, const struct running_stack *stack, const char *program)
{
    const struct plan *plan = instance->plan;
    json_t *labels = json_pack("{ss ss ss ss* so}", LABEL_STACK, stack->folder.name, LABEL_LEASE, stack->folder.name,
                               LABEL_OWNER, stack->folder.owner, "cordon.sandbox", plan->id[0] ? plan->id : NULL,
                               "cordon.uid", json_sprintf("%u", plan->uid));
    bool must_apply = plan->isolation.mode < MODE_PERMISSIVE && !plan->policy->best_effort_limits;
    struct limits required = must_apply ? plan->policy->limits : (struct limits){ 0 };
    return json_pack("{ss ss ss ss so so so sb ss* sO}", "address", stack->address.text, "name", stack->folder.name,
                     "folder", stack->folder.path, "program", program, "labels", labels, "limits",
                     engine_limits_json(image_system_limits(plan)), "required", engine_limits_json(required),
                     "online_builds", plan->policy->build_net == NET_FULL, "copy", workspace_copy(instance), "services",
                     json_object_get(stack->project.stack, "services"));
}

static int bring_up(struct instance *instance, struct running_stack *stack, cordon_error *error)
{
    char program[PATH_MAX];
    int status = project_load(&stack->project, error);
    if (status < 0 || (status = engine_address_find(ENGINE_DOCKER, &stack->address, error)) < 0 ||
        (status = compose_find(untrusted_folder(instance->plan), program, error)) < 0 ||
        (status = make_folder(instance, stack, error)) < 0 || (status = prepare_project(&stack->project, error)) < 0)
        return status;
    AUTO_JSON json_t *description = describe(instance, stack, program);
    if (!description)
        return fail(error, CORDON_ERROR_INVALID, "a stack needs the path of the state folder to be UTF-8");
    if ((status = engine_connect(&stack->link, COMPOSE_JOB, -1, error)) < 0 ||
        (status = cleaner_register_helper(instance->cleaner, stack->link.pid, error)) < 0)
        return status;
    stack->answer = helper_link_ask(&stack->link, ENGINE_RUN, description, error);
    return stack->answer ? 0 : -error->code;
}

static const json_t *inspected_service(const struct running_stack *stack, const char *name)
{
    return json_object_get(json_object_get(stack->answer, "services"), name);
}

/* A limit counts only if every service has it. */
static void read_back_limits(const struct running_stack *stack, const char *name, struct instance *instance)
{
    struct limits planned = image_system_limits(instance->plan);
    const char *other;
    json_t *inspected;
    instance->applied.limits = service_guest_limits(inspected_service(stack, name));
    json_object_foreach (json_object_get(stack->answer, "services"), other, inspected)
        engine_limits_keep_if_within(&instance->applied.limits, service_guest_limits(inspected), planned);
    withdraw_limits(&instance->offer, instance->applied.limits);
    instance->applied.limits_detail =
        json_object_size(json_object_get(stack->answer, "services")) > 1 ? "for each service" : NULL;
}

static int enter(const struct running_stack *stack, const char *name, const char *user, struct instance *instance,
                 cordon_error *error)
{
    const struct service_guest_request request = {
        stack->address.text,
        stack->folder.name,
        name,
        json_object_get(json_object_get(stack->project.stack, "services"), name),
        inspected_service(stack, name),
        user,
    };
    const char *folder = json_member_text(request.inspected, "working_dir");
    instance->guest.cwd = folder && folder[0] == '/' && folder[1] ? folder : NULL;
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "Compose project %s on %s",
               stack->folder.name, json_member_text(stack->answer, "engine"));
    read_back_limits(stack, name, instance);
    return service_guest_open(&((struct service_state *)instance->state)->guest, &request, instance, error);
}

static int enter_main(struct instance *instance, const struct running_stack *stack, cordon_error *error)
{
    const struct project *project = &stack->project;
    const json_t *notices = json_object_get(project->stack, "notices");
    int status = enter(stack, json_member_text(project->stack, "main"), json_member_text(stack->answer, "user"),
                       instance, error);
    if (instance->plan->policy->cwd)
        instance->guest.cwd = NULL;
    image_mounts_tell_guest(&project->image_mounts, &instance->guest);
    for (size_t i = 0; i < json_array_size(notices); i++)
        if (!strings_contain(instance->notices, json_string_value(json_array_get(notices, i))))
            strings_add(instance->notices, json_string_value(json_array_get(notices, i)));
    return status;
}

static int start(struct instance *instance, cordon_error *error)
{
    struct service_state *state = instance->state = calloc(1, sizeof(*state));
    if (!state || !(state->stack = malloc(sizeof(*state->stack))))
        return fail_memory(error);
    *state->stack = (struct running_stack){ .folder = NO_LEASED_FOLDER, .project.plan = instance->plan };
    int status = bring_up(instance, state->stack, error);
    /* A file that the policy names and that is missing is bad input. NOT_FOUND would mean a missing sandbox. */
    if (status == -CORDON_ERROR_NOT_FOUND)
        status = -(error->code = CORDON_ERROR_INVALID);
    return status < 0 ? status : enter_main(instance, state->stack, error);
}

static const char *other_service(const struct instance *main, size_t index)
{
    const struct running_stack *stack = ((struct service_state *)main->state)->stack;
    const char *name;
    json_t *inspected;
    json_object_foreach (json_object_get(stack->answer, "services"), name, inspected)
        if (!text_equal(name, main->guest.service) && index-- == 0)
            return name;
    return NULL;
}

/* There, commands run as the service's own user, who has no private home. */
static int start_other(const struct instance *main, const char *name, struct instance *instance, cordon_error *error)
{
    const struct running_stack *stack = ((struct service_state *)main->state)->stack;
    const char *user = json_member_text(inspected_service(stack, name), "user");
    if (!json_integer_value(json_object_get(inspected_service(stack, name), "pid")))
        return fail(error, CORDON_ERROR_GONE, "it has run to its end");
    if (!(instance->state = calloc(1, sizeof(struct service_state))))
        return fail_memory(error);
    int status = enter(stack, name, NULL, instance, error);
    user = user && user[0] ? user : "root";
    instance->guest.cwd = instance->guest.cwd ? instance->guest.cwd : "/";
    strings_add(&instance->guest.env, "HOME=/tmp");
    strings_add_format(&instance->guest.env, "USER=%.*s", (int)strcspn(user, ":"), user);
    strings_add_format(&instance->guest.env, "LOGNAME=%.*s", (int)strcspn(user, ":"), user);
    return status;
}

static void diagnose(struct instance *instance, cordon_error *error)
{
    service_guest_diagnose(&((struct service_state *)instance->state)->guest, error);
}

static void usage(struct instance *instance, struct usage *out)
{
    service_guest_usage(&((struct service_state *)instance->state)->guest, out);
}

static int set_paused(const struct instance *instance, bool paused, cordon_error *error)
{
    const struct running_stack *stack = ((struct service_state *)instance->state)->stack;
    AUTO_JSON json_t *answer =
        engine_ask_once(COMPOSE_JOB, COMPOSE_PAUSE, stack->address.text,
                        json_pack("{ss sb}", "name", stack->folder.name, "paused", paused), error);
    return answer ? 0 : -error->code;
}

static int pause_stack(struct instance *instance, cordon_error *error)
{
    return set_paused(instance, true, error);
}

static int resume_stack(struct instance *instance, cordon_error *error)
{
    return set_paused(instance, false, error);
}

static void take_down(struct running_stack *stack, struct strings *notices)
{
    cordon_error cause;
    if (!helper_link_close(&stack->link) && compose_remove(stack->address.text, stack->folder.name, &cause) < 0)
        strings_add_format(notices, "the stack %s could not be removed (%s): run `cordon reap-stale --apply`",
                           stack->folder.name, cause.message);
    leased_folder_remove(&stack->folder);
    project_free(&stack->project);
    json_decref(stack->answer);
    free(stack);
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct service_state *state = take_pointer(&instance->state);
    if (state)
        service_guest_close(&state->guest);
    if (state && state->stack)
        take_down(state->stack, instance->notices);
    instance->guest.service = NULL;
}

static const struct service_ops service_ops = { .name = other_service, .start = start_other };
static const struct pause_ops pause_ops = { .pause = pause_stack, .resume = resume_stack };

const struct provider provider_compose = {
    .name = "compose",
    .tier = TIER_CONTAINER,
    .only_by_name = true,
    .probe = probe,
    .examine = examine,
    .start = start,
    .diagnose = diagnose,
    .usage = usage,
    .destroy = destroy,
    .inventory = &compose_inventory,
    .services = &service_ops,
    .pause = &pause_ops,
};
