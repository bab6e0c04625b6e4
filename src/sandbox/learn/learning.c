#include "sandbox/learn/learning.h"

#include "network/gate.h"
#include "os/thread.h"
#include "sandbox/core/keeper_state.h"
#include "sandbox/learn/policy_file.h"

#include <sys/socket.h>

enum { STACK_BYTES = 512 << 10 };

static int check_policy(const cordon_policy *policy, cordon_error *error)
{
    if (policy->on || policy->image || policy->compose)
        return fail(error, CORDON_ERROR_REFUSED,
                    "learn looks at this host's files, and so takes no --on, --image or --compose: learn here, and add "
                    "that to the policy file");
    if (policy->nested)
        return fail(error, CORDON_ERROR_REFUSED,
                    "learn cannot follow the paths of a sandbox that the command builds, and so takes no --nested");
    if (policy->receipt)
        return fail(error, CORDON_ERROR_REFUSED,
                    "learn takes no --receipt, since more is open than its policy says: ask `cordon run` for one");
    return policy_file_check(policy, error);
}

static int check_plan(const struct plan *plan, cordon_error *error)
{
    if (plan->isolation.tier != TIER_PROCESS || plan->isolation.floor != TIER_PROCESS)
        return fail(error, CORDON_ERROR_REFUSED,
                    "learn needs the tier process in the mode standard or strict, and this is the tier %s in the mode "
                    "%s: learn under those, and add yours to the policy file",
                    tier_name(plan->isolation.tier), mode_name(plan->isolation.mode));
    return 0;
}

/* A proxy resolves names itself, so behind one nothing would keep a name from leading to a private address. */
static enum learning_network choose_network(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    const char *lower = getenv("https_proxy");
    const char *upper = getenv("HTTPS_PROXY");
    if (policy->net == NET_FULL)
        return LEARNING_FULL_NETWORK;
    if (plan->isolation.mode == MODE_STRICT)
        return LEARNING_NO_GATE;
    bool has_proxy = (lower && lower[0]) || (upper && upper[0]);
    return has_proxy || policy->ask || policy_states(policy, "net") ? LEARNING_NAMED_HOSTS : LEARNING_PUBLIC_HOSTS;
}

static int make_policy(struct learning *learning, cordon_error *error)
{
    const struct learnt_variables *variables = &learning->service.variables;
    cordon_policy *policy = learning->policy = cordon_policy_copy(learning->plan->policy, error);
    if (!policy)
        return -CORDON_ERROR_SYSTEM;
    policy->learning = learning;
    int status = 0;
    for (size_t i = 0; status == 0 && i < variables->names.count; i++)
        if (variables->fates[i] == VARIABLE_IS_PASSED)
            status = cordon_policy_set(policy, "env", variables->names.items[i], error);
    return status;
}

int learning_open(struct learning *learning, const cordon_policy *policy, const struct strings *argv,
                  cordon_error *error)
{
    *learning = (struct learning){ .service.socket = -1, .closing_sockets = { -1, -1 } };
    int status = check_policy(policy, error);
    if (status < 0)
        return status;
    AUTO_POLICY cordon_policy *given = cordon_policy_copy(policy, error);
    if (given)
        free(take_pointer(&given->keep_home)); /* the copies would stay in it */
    if (!given || !(learning->plan = plan_make_for_broker(given, true, error)))
        return -error->code;
    if ((status = check_plan(learning->plan, error)) < 0)
        return status;
    learning->network = choose_network(learning->plan);
    learning->hosts.is_closed = learning->network != LEARNING_PUBLIC_HOSTS;
    host_files_init(&learning->service.uses.files, learning->plan);
    status = variables_choose(&learning->service.variables, learning->plan, argv, error);
    return status < 0 ? status : make_policy(learning, error);
}

void learning_close(struct learning *learning)
{
    file_uses_free(&learning->service.uses);
    variables_free(&learning->service.variables);
    free(learning->hosts.hosts);
    cordon_policy_free(learning->policy);
    plan_free(learning->plan);
}

/* On the file service's thread. */
static bool close_network(void *owner)
{
    const struct learning *learning = owner;
    char byte = 0;
    return learning->network != LEARNING_FULL_NETWORK &&
           send(learning->closing_sockets[1], &byte, 1, MSG_NOSIGNAL) == 1 &&
           read(learning->closing_sockets[1], &byte, 1) == 1;
}

static void on_closing(void *owner, short revents)
{
    struct learning *learning = owner;
    (void)revents;
    watch_stop(&learning->closing);
    gate_close_unnamed_hosts(learning->keeper->gate);
    (void)send(learning->closing_sockets[0], "", 1, MSG_NOSIGNAL);
}

static void *serve(void *service)
{
    file_service_run(service);
    return NULL;
}

/* Not sooner, so that the thread starts with only the rights that the keeper has kept. */
static void on_first_question(void *owner, short revents)
{
    struct learning *learning = owner;
    (void)revents;
    watch_stop(&learning->first_question);
    learning->has_thread = thread_start(&learning->thread, STACK_BYTES, serve, &learning->service, NULL) == 0;
    if (!learning->has_thread) {
        learning->service.uses.files.overflowed = true;
        shutdown(learning->service.socket, SHUT_RDWR);
    }
}

static void put_folders(struct buffer *body, const struct view *view, enum entry_kind kind, bool writable)
{
    AUTO(strings_free) struct strings paths = { 0 };
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == kind && entry->writable == writable && (kind != ENTRY_BIND || entry->origin >= ORIGIN_GIT))
            strings_add(&paths, entry->path);
    buffer_put_strings(body, &paths);
}

static void send_request(const struct learning *learning, int socket)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    const struct view *view = &learning->keeper->plan->view;
    struct message message = { .type = GUEST_LEARN };
    put_folders(&body, view, ENTRY_PRIVATE, true);
    put_folders(&body, view, ENTRY_BIND, true);
    put_folders(&body, view, ENTRY_BIND, false);
    buffer_put_strings(&body, &learning->service.variables.names);
    message_add_fd(&message, socket);
    channel_send(learning->keeper->channel, &message, &body);
}

int learning_attach(struct keeper *keeper, cordon_error *error)
{
    struct learning *learning = keeper->plan->policy->learning;
    int ends[2];
    if (!keeper->provider->local || !(keeper->capabilities & CAN(PRIVATE_MOUNTS)))
        return fail(error, CORDON_ERROR_REFUSED, "learn needs the provider native or bubblewrap");
    if (!(keeper->capabilities & CAN_BY_BROKER))
        return fail(error, CORDON_ERROR_REFUSED,
                    "learn needs a seccomp listener and Landlock, as the guarded workspace does: see cordon doctor");
    learning->keeper = keeper;
    int status = gate_learn(keeper->gate, &learning->hosts, error);
    if (status < 0)
        return status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, learning->closing_sockets) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "prepare to learn");
    learning->service.socket = ends[0];
    learning->service.close_network = close_network;
    learning->service.owner = learning;
    learning->first_question = (struct watch){ .ready = on_first_question, .owner = learning };
    learning->closing = (struct watch){ .ready = on_closing, .owner = learning };
    watch_set(keeper->loop, &learning->first_question, ends[0], POLLIN);
    watch_set(keeper->loop, &learning->closing, learning->closing_sockets[0], POLLIN);
    send_request(learning, ends[1]);
    learning->has_started = true;
    return 0;
}

void learning_detach(struct keeper *keeper)
{
    struct learning *learning = keeper->plan->policy->learning;
    if (!learning || !learning->keeper)
        return;
    watch_stop(&learning->first_question);
    watch_stop(&learning->closing);
    close_fd(&learning->closing_sockets[0]);
    /* What the guest has sent can still be read. */
    shutdown(learning->service.socket, SHUT_RDWR);
    if (learning->has_thread)
        pthread_join(learning->thread, NULL);
    learning->has_thread = false;
    close_fd(&learning->closing_sockets[1]);
    close_fd(&learning->service.socket);
    learning->keeper = NULL;
}
