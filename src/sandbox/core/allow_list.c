#include "sandbox/core/allow_list.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/wait.h"
#include "protocol/keeper.h"
#include "sandbox/core/events.h"
#include "sandbox/core/network.h"
#include "sandbox/core/run_record.h"
#include "store/event_log.h"

#include <fcntl.h>
#include <string.h>

enum { HOSTS_FILE_MAX_BYTES = 16 << 20, GUEST_PATIENCE_MS = 5000 };

static int check_has_gate(const struct keeper *keeper, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    if (plan->isolation.mode == MODE_STRICT)
        return fail(error, CORDON_ERROR_REFUSED, "sandbox %s has no network: the mode strict refuses every grant",
                    plan->id);
    if (plan->policy->net == NET_FULL)
        return fail(error, CORDON_ERROR_REFUSED,
                    "sandbox %s shares the host's network and has no allow-list: start it without --net full",
                    plan->id);
    if (!(keeper->capabilities & CAN(NETWORK_ALLOW_LIST)))
        return fail(error, CORDON_ERROR_REFUSED,
                    "sandbox %s runs under %s, which has no network_allow_list here: `cordon doctor` shows which has",
                    plan->id, keeper->provider->name);
    if (!keeper->evidence.takes_rule_changes)
        return fail(error, CORDON_ERROR_REFUSED,
                    "Cordon inside sandbox %s is too old to change its allow-list: build its image again", plan->id);
    if (!keeper->gate && !keeper->gate_on_standby)
        return fail(error, CORDON_ERROR_REFUSED,
                    "sandbox %s could not be prepared for an allow-list: start it with --ask or --allow-host",
                    plan->id);
    return keeper->lost ? fail(error, CORDON_ERROR_GONE, "sandbox %s has ended", plan->id) : 0;
}

/* Whether a connection that is made to the addresses themselves reaches the gate. Routes can be given only at the
 * start.
 */
static bool is_routed(const struct keeper *keeper, const struct range *range)
{
    return (keeper->capabilities & CAN(NETWORK_ADDRESS_RULES)) &&
           (plan_has_gate(keeper->plan) || address_is_loopback(&range->first));
}

/* A rule for a private address also lets allowed names lead to it, which takes no route. */
static int check_addresses(const struct keeper *keeper, const struct host_change *change, struct strings *notes,
                           cordon_error *error)
{
    const struct range *range = &change->pattern.range;
    if (change->revokes || change->pattern.kind != HOST_RANGE || is_routed(keeper, range))
        return 0;
    const char *cause = keeper->capabilities & CAN(NETWORK_ADDRESS_RULES)
                            ? "that takes a sandbox which was started with --ask or --allow-host"
                            : "its provider has no network_address_rules";
    if (!address_inner_range(&range->first))
        return fail(error, CORDON_ERROR_REFUSED, "sandbox %s cannot connect to %s by address: %s. Allow a name instead",
                    keeper->plan->id, change->text, cause);
    strings_add_format(notes, "allowed names may now lead to %s, but it cannot be reached by address: %s", change->text,
                       cause);
    return 0;
}

/* A sandbox that began with no allow-list has the host's file, whose addresses lead nowhere inside. */
static void note_hosts_file(const struct keeper *keeper, const struct host_change *change, struct strings *notes)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char *lines = NULL;
    if (change->revokes || plan_has_gate(keeper->plan) || keeper->instance.guest.own_root ||
        file_read(AT_FDCWD, "/etc/hosts", HOSTS_FILE_MAX_BYTES, &text) < 0 || !text.size)
        return;
    for (char *words, *line = strtok_r(text.data, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
        line[strcspn(line, "#")] = '\0';
        for (char *word = strtok_r(line, " \t\r", &words); word; word = strtok_r(NULL, " \t\r", &words)) {
            char name[HOST_NAME_SIZE];
            if (!host_name_clean(word, strlen(word), name) || !host_pattern_matches_name(&change->pattern, name))
                continue;
            strings_add_format(
                notes, "%s stays out of reach, since /etc/hosts names it: start the sandbox with --allow-host", name);
            return;
        }
    }
}

/* The remedy for a denied look-up has no port, and `git push` would next fail with no word of why. */
static void note_unreported_ports(const struct keeper *keeper, const struct host_change *change, struct strings *notes)
{
    if (!change->revokes && !change->pattern.port && change->pattern.kind != HOST_RANGE &&
        !(plan_has_gate(keeper->plan) && (keeper->capabilities & CAN(NETWORK_ADDRESS_RULES))))
        strings_add_format(
            notes,
            "allowed on ports 80 and 443; this sandbox does not report others, so name one that is needed, as in %s:22",
            change->text);
}

static void record_change(struct keeper *keeper, const struct host_change *change, const char *actor)
{
    if (!keeper->network_changes)
        keeper->network_changes = json_array();
    json_array_append_new(keeper->network_changes,
                          json_pack("{so ss ss ss}", "time", json_timestamp(clock_wall_ms()), "action",
                                    change->revokes ? "revoke" : "allow", "host", change->text, "actor", actor));
}

/* It is recorded first and taken back on a failure, so that no change can be in force and missing from a receipt. */
static int make_change(struct keeper *keeper, const struct host_change *change, const char *actor,
                       struct strings *notes, cordon_error *error)
{
    size_t count = json_array_size(keeper->network_changes);
    record_change(keeper, change, actor);
    if (json_array_size(keeper->network_changes) == count)
        return fail_memory(error);
    int status = gate_change_rules(keeper->gate, change, notes, error);
    if (status < 0) {
        json_array_remove(keeper->network_changes, count);
        return status;
    }
    events_add(keeper, change->revokes ? EVENT_REVOKED : EVENT_ALLOWED, actor, change->text);
    gate_apply_rules(keeper->gate, change, notes);
    events_flush(keeper);
    note_hosts_file(keeper, change, notes);
    note_unreported_ports(keeper, change, notes);
    return 0;
}

void allow_list_cancel(struct allow_list_request *request)
{
    if (request->link && (*request->link = request->next))
        request->next->link = request->link;
    request->link = NULL;
    timer_stop(&request->patience);
}

static void finish(void *owner)
{
    struct allow_list_request *request = owner;
    allow_list_cancel(request);
    request->done(request->owner);
}

static void await_guest(struct keeper *keeper, struct allow_list_request *request)
{
    request->number = json_array_size(keeper->network_changes);
    request->link = &keeper->change_requests;
    if ((request->next = keeper->change_requests))
        request->next->link = &request->next;
    keeper->change_requests = request;
    request->patience = (struct timer){ .due = finish, .owner = request };
    timer_start(keeper->loop, &request->patience, GUEST_PATIENCE_MS);
}

int allow_list_serve(struct keeper *keeper, struct allow_list_request *request, struct message *message,
                     cordon_error *error)
{
    AUTO(strings_free) struct strings notes = { 0 };
    struct host_change change;
    const char *actor = NULL;
    bool revokes = message->type == SANDBOX_REVOKE;
    /* A client that gave up while this process was not answering has told its user that nothing was allowed. */
    if (!revokes && wait_ready(request->socket, POLLHUP, 0))
        return fail(error, CORDON_ERROR_GONE, "the client has gone");
    int status = sandbox_read_actor(cursor_string(&message->body), &actor, error);
    if (status < 0 || (status = host_change_parse(cursor_string(&message->body), revokes, &change, error)) < 0 ||
        (status = check_has_gate(keeper, error)) < 0 ||
        (status = check_addresses(keeper, &change, &notes, error)) < 0 ||
        (status = network_wake_gate(keeper, error)) < 0 ||
        (status = make_change(keeper, &change, actor, &notes, error)) < 0)
        return status;
    for (size_t i = 0; i < notes.count; i++) {
        AUTO(buffer_free) struct buffer body = { 0 };
        buffer_put_string(&body, notes.items[i]);
        channel_post(request->client, SANDBOX_NOTICE, message->id, &body);
    }
    await_guest(keeper, request);
    return 0;
}

int allow_list_replay(struct keeper *keeper, const char *host, bool revokes, cordon_error *error)
{
    AUTO(strings_free) struct strings notes = { 0 };
    struct host_change change;
    int status = host_change_parse(host, revokes, &change, error);
    if (status < 0 || (status = check_has_gate(keeper, error)) < 0 ||
        (status = check_addresses(keeper, &change, &notes, error)) < 0 ||
        (status = network_wake_gate(keeper, error)) < 0)
        return status;
    return make_change(keeper, &change, actor_name(keeper->plan->policy->actor), &notes, error);
}

void allow_list_note_taken(struct keeper *keeper)
{
    keeper->changes_taken++;
    for (struct allow_list_request *next, *request = keeper->change_requests; request; request = next) {
        next = request->next;
        if (request->number <= keeper->changes_taken)
            finish(request);
    }
}

void allow_list_close(struct keeper *keeper)
{
    while (keeper->change_requests)
        finish(keeper->change_requests);
    json_decref(take_pointer(&keeper->network_changes));
}

/* A shell would take an IPv6 address's brackets for a pattern. */
static char *command_for(const char *verb, const char *id, const char *host)
{
    const char *quote = host[0] == '[' ? "'" : "";
    return text_format("cordon %s %s %s%s%s", verb, id, quote, host, quote);
}

char *allow_list_remedy(struct keeper *keeper, const struct verdict *verdict)
{
    const char *id = verdict->host[0] && check_has_gate(keeper, NULL) == 0 ? run_record_id(keeper) : NULL;
    return id ? command_for("allow", id, verdict->host) : NULL;
}

char *allow_list_describe_question(const struct keeper *keeper, const struct verdict *verdict)
{
    AUTO_FREE char *yes = command_for("allow", keeper->plan->id, verdict->host);
    AUTO_FREE char *no = command_for("revoke", keeper->plan->id, verdict->host);
    return yes && no ? text_format("a connection to %s waits for you (yes: %s; no: %s)", verdict->target, yes, no)
                     : NULL;
}

void allow_list_add_changes(const struct keeper *keeper, json_t *report)
{
    if (json_array_size(keeper->network_changes))
        json_object_set_new(report, "network_changes", json_copy(keeper->network_changes));
}

void allow_list_add_questions(const struct keeper *keeper, json_t *report)
{
    AUTO_JSON json_t *list = json_array();
    for (const struct question *question = gate_questions(keeper->gate); question; question = question->next)
        json_array_append_new(list,
                              json_pack("{ss ss so so}", "host", question->verdict.host, "target",
                                        question->verdict.target, "asked_at", json_timestamp(question->asked_at_ms),
                                        "expires_at", json_timestamp(question->asked_at_ms + QUESTION_WAIT_MS)));
    if (json_array_size(list))
        json_object_set(report, "network_questions", list);
}
