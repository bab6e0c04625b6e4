#include "policy/network_change.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { IPV4_BITS = 32, MAX_NOTES = 5 };

static void format_pattern(const struct host_pattern *pattern, char out[HOST_PATTERN_TEXT_SIZE])
{
    char address[ADDRESS_TEXT_SIZE];
    char host[HOST_NAME_SIZE + sizeof("*.")];
    char port[sizeof(":65535")] = "";
    const struct range *range = &pattern->range;
    if (pattern->kind != HOST_RANGE)
        text_print(host, sizeof(host), "%s%s", pattern->kind == HOST_SUFFIX ? "*." : "", pattern->name);
    else if (range->bits == ADDRESS_BITS)
        address_format(&range->first, host);
    else
        text_print(host, sizeof(host), "%s/%d", address_format(&range->first, address),
                   range->bits - (address_is_ipv4(&range->first) ? ADDRESS_BITS - IPV4_BITS : 0));
    if (pattern->port)
        text_print(port, sizeof(port), ":%u", pattern->port);
    bool has_brackets = pattern->port && strchr(host, ':');
    text_print(out, HOST_PATTERN_TEXT_SIZE, "%s%s%s%s", has_brackets ? "[" : "", host, has_brackets ? "]" : "", port);
}

int host_change_parse(const char *text, bool revokes, struct host_change *change, cordon_error *error)
{
    change->revokes = revokes;
    int status = host_pattern_parse(text, &change->pattern, error);
    if (status < 0)
        return status;
    if (host_pattern_matches_name(&change->pattern, "localhost"))
        return fail(error, CORDON_ERROR_INVALID,
                    "localhost is the sandbox's own: for a port of the host's loopback, give 127.0.0.1:PORT");
    format_pattern(&change->pattern, change->text);
    return 0;
}

/* `closing` is a deny rule or a revocation, which has every port unless it names one. */
static bool closes_part(const struct host_pattern *closing, const struct host_pattern *opening)
{
    return host_patterns_overlap(closing, opening) &&
           (!closing->port || host_pattern_opens_port(opening, closing->port));
}

static bool closes_all(const struct host_pattern *closing, const struct host_pattern *opening)
{
    return host_pattern_holds(closing, opening) && (!closing->port || closing->port == opening->port);
}

static int check_denials(const struct host_rules *rules, const struct host_change *change, struct strings *notes,
                         cordon_error *error)
{
    for (const struct host_rule *rule = rules->deny.items; rule < rules->deny.items + rules->deny.count; rule++) {
        if (closes_all(&rule->pattern, &change->pattern))
            return fail(error, CORDON_ERROR_REFUSED,
                        "cannot allow %s: the sandbox was started with --deny-host %s, which nothing lifts",
                        change->text, rule->text);
        if (closes_part(&rule->pattern, &change->pattern) && notes->count < MAX_NOTES)
            strings_add_format(notes, "--deny-host %s still holds", rule->text);
    }
    return 0;
}

static void note_wider_grants(const struct host_rule_list *list, const struct host_change *change,
                              struct strings *notes)
{
    for (const struct host_rule *rule = list->items; rule < list->items + list->count; rule++)
        if (!rule->revokes && closes_part(&change->pattern, &rule->pattern) &&
            !closes_all(&change->pattern, &rule->pattern) && notes->count < MAX_NOTES)
            strings_add_format(notes, "%s is refused although the rule %s covers it; the rest of that rule stands",
                               change->text, rule->text);
}

static bool closes_any(const struct host_rule_list *list, const struct host_change *change)
{
    for (const struct host_rule *rule = list->items; rule < list->items + list->count; rule++)
        if (!rule->revokes && closes_part(&change->pattern, &rule->pattern))
            return true;
    return false;
}

/* A mistyped name must not pass for a revocation. An address may be one that an allowed name has. */
static void note_grants(const struct host_rules *rules, const struct host_change *change, struct strings *notes)
{
    note_wider_grants(&rules->allow, change, notes);
    note_wider_grants(&rules->changes, change, notes);
    if (!rules->asks && change->pattern.kind != HOST_RANGE && !closes_any(&rules->allow, change) &&
        !closes_any(&rules->changes, change))
        strings_add_format(notes, "no rule allowed %s", change->text);
}

int host_change_apply(struct host_rules *rules, const struct host_change *change, struct strings *notes,
                      cordon_error *error)
{
    struct ports ports = rules->outward_ports;
    int most = change->revokes ? HOST_MAX_CHANGES : HOST_MAX_ALLOWED_LATER;
    if (rules->changes.count >= (size_t)most)
        return fail(error, CORDON_ERROR_LIMIT, "a sandbox's allow-list can be changed %d times: start a new one", most);
    int status = change->revokes ? 0 : check_denials(rules, change, notes, error);
    if (status < 0)
        return status;
    if (change->revokes)
        note_grants(rules, change, notes);
    else
        ports_add_allowed(&ports, &change->pattern);
    if (ports.overflowed)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d different ports can be allowed", HOST_MAX_PORTS);
    AUTO_FREE char *text = strdup(change->text);
    struct host_rule *rule = text ? array_append(&rules->changes.items, &rules->changes.count, sizeof(*rule)) : NULL;
    if (!rule)
        return fail_memory(error);
    *rule = (struct host_rule){ .pattern = change->pattern, .text = take_pointer(&text), .revokes = change->revokes };
    rules->outward_ports = ports;
    return 0;
}
