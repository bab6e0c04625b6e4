#include "policy/network_rules.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum { VALUE_SIZE = 512, IPV4_BITS = 32 };

static const char blanks[] = " \t\r\n";

static bool is_blank(const char *text)
{
    return text[strspn(text, blanks)] == '\0';
}

static int copy_trimmed(const char *text, char out[VALUE_SIZE], cordon_error *error)
{
    if (!text_print(out, VALUE_SIZE, "%s", text + strspn(text, blanks)))
        return fail(error, CORDON_ERROR_INVALID, "'%.40s...' is too long: a host name has at most 253 characters",
                    text);
    for (size_t length = strlen(out); length && strchr(blanks, out[length - 1]);)
        out[--length] = '\0';
    return 0;
}

/* Ends `text` at `separator` and returns what followed it; NULL if that is NULL. */
static char *cut_at(char *separator)
{
    if (!separator)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

/* -1 unless `text` is a plain decimal number of at most `max`. */
static long small_number(const char *text, long max)
{
    size_t digits = strspn(text, "0123456789");
    long number = digits && digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : -1;
    return number <= max ? number : -1;
}

static int parse_port(const char *text, uint16_t *port, cordon_error *error)
{
    long number = small_number(text, UINT16_MAX);
    if (number < 1)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not a port: give one number from 1 to 65535", text);
    *port = (uint16_t)number;
    return 0;
}

/* The message leaves the URL out, since one may hold a password or a token. */
static int refuse_url(const char *url, cordon_error *error)
{
    const char *host = strstr(url, "://") + strlen("://");
    const char *end = host + strcspn(host, "/?#");
    for (const char *at = host; at < end; at++)
        if (*at == '@')
            host = at + 1;
    return fail(error, CORDON_ERROR_INVALID, "a URL is not a host: give the host alone, as in '%.*s'",
                (int)(end - host), host);
}

static int refuse_host(const char *text, cordon_error *error)
{
    const char *hint = "give a name, *.SUFFIX, an IP address or a CIDR range, with an optional :PORT";
    if (text_equal(text, "*") || text_after(text, "*:"))
        hint = "name each host, or open the whole network with --net full";
    else if (strpbrk(text, ", \t"))
        hint = "give each host as a value of its own";
    else if (text[0] == '.' || strchr(text, '*'))
        hint = "a wildcard stands for the whole start of a name, as in *.example.com";
    else if (strchr(text, '@'))
        hint = "leave the user's name out";
    else if (strchr(text, '/'))
        hint = "a rule covers a whole host, so leave the path out";
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at >= 0x80)
            hint = "write an international name in its ASCII form (xn--...)";
    return fail(error, CORDON_ERROR_INVALID, "'%s' is not a host: %s", text, hint);
}

/* Takes the brackets and the port off `text`, and returns the port's text or NULL. Without brackets, the colons of an
 * IPv6 address are its own, unless they follow a prefix length. */
static char *split_port(char *text)
{
    char *close = text[0] == '[' ? strchr(text, ']') : NULL;
    if (close && strchr(":/", close[1])) {
        char *port = cut_at(strchr(close, ':'));
        memmove(close, close + 1, strlen(close));
        memmove(text, text + 1, strlen(text));
        return port;
    }
    char *slash = strchr(text, '/');
    char *colon = strchr(slash ? slash : text, ':');
    return colon && !strchr(colon + 1, ':') ? cut_at(colon) : NULL;
}

static int parse_prefix(const char *address, const char *bits_text, struct range *range, cordon_error *error)
{
    long width = strchr(address, ':') ? ADDRESS_BITS : IPV4_BITS;
    long bits = bits_text ? small_number(bits_text, width) : width;
    if (bits < 0)
        return fail(error, CORDON_ERROR_INVALID, "'%s/%s' is not a range: a number from 0 to %ld follows the slash",
                    address, bits_text, width);
    struct address given = range->first;
    char first[ADDRESS_TEXT_SIZE];
    *range = range_around(&given, (uint8_t)(ADDRESS_BITS - width + bits));
    if (!address_equal(&given, &range->first))
        return fail(error, CORDON_ERROR_INVALID, "'%s/%ld' is not the start of a range: give %s/%ld, or %s alone",
                    address, bits, address_format(&range->first, first), bits, address);
    return 0;
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, cordon_error *error)
{
    char host[VALUE_SIZE];
    *pattern = (struct host_pattern){ 0 };
    if (strstr(text, "://"))
        return refuse_url(text, error);
    int status = copy_trimmed(text, host, error);
    if (status < 0)
        return status;
    const char *port = split_port(host);
    const char *bits = cut_at(strchr(host, '/'));
    if (address_parse(host, &pattern->range.first)) {
        pattern->kind = HOST_RANGE;
        status = parse_prefix(host, bits, &pattern->range, error);
    } else {
        const char *suffix = text_after(host, "*.");
        const char *name = suffix ? suffix : host;
        pattern->kind = suffix ? HOST_SUFFIX : HOST_NAME;
        if (bits || strchr(text, '[') || !host_name_clean(name, strlen(name), pattern->name))
            return refuse_host(text, error);
    }
    return status == 0 && port ? parse_port(port, &pattern->port, error) : status;
}

bool host_pattern_opens_port(const struct host_pattern *pattern, uint16_t port)
{
    return pattern->port ? port == pattern->port : port == PORT_HTTP || port == PORT_HTTPS;
}

bool host_pattern_matches_name(const struct host_pattern *pattern, const char *name)
{
    if (pattern->kind != HOST_SUFFIX)
        return pattern->kind == HOST_NAME && text_equal(name, pattern->name);
    size_t length = strlen(name);
    size_t suffix_length = strlen(pattern->name);
    return length > suffix_length && name[length - suffix_length - 1] == '.' && text_ends_with(name, pattern->name);
}

bool host_pattern_matches_address(const struct host_pattern *pattern, const struct address *address)
{
    struct address real = address_unwrap(address);
    return pattern->kind == HOST_RANGE &&
           (range_contains(&pattern->range, address) || range_contains(&pattern->range, &real));
}

static int parse_rule(const char *text, struct host_rule *rule, cordon_error *error)
{
    return host_pattern_parse(text, &rule->pattern, error);
}

static int parse_pin(const char *text, struct host_rule *rule, cordon_error *error)
{
    char name[VALUE_SIZE];
    struct host_pattern target;
    int status = copy_trimmed(text, name, error);
    if (status < 0)
        return status;
    const char *address = cut_at(strchr(name, '='));
    if (!address)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not NAME=ADDRESS, as in db.example.com=10.0.0.5", text);
    if ((status = host_pattern_parse(name, &rule->pattern, error)) < 0)
        return status;
    if (rule->pattern.kind == HOST_RANGE || rule->pattern.port)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not a name: give NAME=ADDRESS, with no port", name);
    rule->is_private = strcasecmp(address + strspn(address, blanks), RESOLVE_PRIVATE) == 0;
    if (rule->is_private)
        return 0;
    if (host_pattern_parse(address, &target, NULL) < 0 || target.range.bits != ADDRESS_BITS || target.port)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not an IP address: give NAME=ADDRESS, with no port", address);
    rule->pinned = target.range.first;
    return 0;
}

static int parse_host_port(const char *text, uint16_t *port, cordon_error *error)
{
    char digits[VALUE_SIZE];
    int status = copy_trimmed(text, digits, error);
    return status < 0 ? status : parse_port(digits, port, error);
}

static int parse_publication(const char *text, struct publication *publication, cordon_error *error)
{
    char outer[VALUE_SIZE];
    int status = copy_trimmed(text, outer, error);
    if (status < 0)
        return status;
    const char *inner = cut_at(strchr(outer, ':'));
    if (inner && strchr(inner, ':'))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not [HOSTPORT:]PORT: a port is published on 127.0.0.1 only",
                    text);
    status = parse_port(outer, &publication->host_port, error);
    return status < 0 ? status : parse_port(inner ? inner : outer, &publication->port, error);
}

int host_option_check(const char *key, const char *value, cordon_error *error)
{
    struct host_rule rule;
    struct publication publication;
    if (text_equal(key, "allow_host"))
        return is_blank(value) ? 0 : parse_rule(value, &rule, error);
    if (text_equal(key, "deny_host"))
        return parse_rule(value, &rule, error);
    if (text_equal(key, "resolve"))
        return parse_pin(value, &rule, error);
    if (text_equal(key, "host_port"))
        return parse_host_port(value, &publication.port, error);
    if (text_equal(key, "publish"))
        return parse_publication(value, &publication, error);
    return fail(error, CORDON_ERROR_INVALID, "'%s' is not a network option", key);
}

bool host_rules_name_addresses(const cordon_policy *policy)
{
    for (size_t i = 0; i < policy->allow_host.count; i++) {
        struct host_pattern pattern;
        if (host_pattern_parse(policy->allow_host.items[i], &pattern, NULL) == 0 && pattern.kind == HOST_RANGE)
            return true;
    }
    return false;
}

static int parse_list(const struct strings *texts, int (*parse)(const char *, struct host_rule *, cordon_error *),
                      struct host_rule_list *list, cordon_error *error)
{
    if (texts->count > HOST_MAX_RULES)
        return fail(error, CORDON_ERROR_LIMIT, "a list of %zu hosts is over the limit of %d", texts->count,
                    HOST_MAX_RULES);
    for (size_t i = 0; i < texts->count; i++) {
        if (is_blank(texts->items[i]))
            continue;
        struct host_rule *rule = array_append(&list->items, &list->count, sizeof(*rule));
        if (!rule)
            return fail_memory(error);
        rule->text = texts->items[i];
        int status = parse(rule->text, rule, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static int parse_host_ports(const struct strings *texts, struct ports *ports, cordon_error *error)
{
    for (size_t i = 0; i < texts->count; i++) {
        uint16_t port;
        int status = parse_host_port(texts->items[i], &port, error);
        if (status < 0)
            return status;
        ports_add(ports, port);
    }
    return 0;
}

static int add_publication(struct host_rules *rules, struct publication fresh, cordon_error *error)
{
    if (ports_contain(&rules->host_ports, fresh.port))
        return fail(error, CORDON_ERROR_INVALID,
                    "port %u cannot be both the host's (--host-port) and a server's inside (--publish)", fresh.port);
    for (size_t i = 0; i < rules->published_count; i++) {
        if (rules->published[i].host_port != fresh.host_port)
            continue;
        if (rules->published[i].port == fresh.port)
            return 0;
        return fail(error, CORDON_ERROR_INVALID, "--publish gives the host's port %u to both %u and %u",
                    fresh.host_port, rules->published[i].port, fresh.port);
    }
    if (rules->published_count == HOST_MAX_PORTS)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d ports can be published", HOST_MAX_PORTS);
    rules->published[rules->published_count++] = fresh;
    return 0;
}

bool host_pattern_holds(const struct host_pattern *outer, const struct host_pattern *inner)
{
    if (inner->kind == HOST_RANGE)
        return outer->kind == HOST_RANGE && outer->range.bits <= inner->range.bits &&
               range_contains(&outer->range, &inner->range.first);
    if (inner->kind == HOST_SUFFIX && outer->kind != HOST_SUFFIX)
        return false;
    return host_pattern_matches_name(outer, inner->name) ||
           (outer->kind == inner->kind && text_equal(outer->name, inner->name));
}

bool host_patterns_overlap(const struct host_pattern *a, const struct host_pattern *b)
{
    return host_pattern_holds(a, b) || host_pattern_holds(b, a);
}

static void filter_rules_free(struct filter_rules *filter)
{
    free(filter->denied.items);
    free(filter->excepted.items);
}

int host_rules_set_filter(struct host_rules *rules, const struct network_filter *filter, cordon_error *error)
{
    struct filter_rules parsed = { .is_offline = filter->is_offline };
    int status = parse_list(&filter->denied, parse_rule, &parsed.denied, error);
    if (status == 0)
        status = parse_list(&filter->excepted, parse_rule, &parsed.excepted, error);
    filter_rules_free(status < 0 ? &parsed : &rules->filter);
    if (status == 0)
        rules->filter = parsed;
    return status;
}

int host_rules_parse(const cordon_policy *policy, struct host_rules *rules, cordon_error *error)
{
    *rules = (struct host_rules){ .asks = policy->ask };
    int status = parse_list(&policy->allow_host, parse_rule, &rules->allow, error);
    if (status < 0 || (status = parse_list(&policy->deny_host, parse_rule, &rules->deny, error)) < 0 ||
        (status = parse_list(&policy->resolve, parse_pin, &rules->resolve, error)) < 0 ||
        (status = host_rules_set_filter(rules, &policy->filter, error)) < 0 ||
        (status = parse_host_ports(&policy->host_port, &rules->host_ports, error)) < 0)
        return status;
    for (size_t i = 0; i < policy->publish.count; i++) {
        struct publication publication;
        if ((status = parse_publication(policy->publish.items[i], &publication, error)) < 0 ||
            (status = add_publication(rules, publication, error)) < 0)
            return status;
    }
    rules->outward_ports = rules->host_ports;
    if (rules->asks)
        ports_add_allowed(&rules->outward_ports, &(struct host_pattern){ 0 });
    for (size_t i = 0; i < rules->allow.count; i++)
        ports_add_allowed(&rules->outward_ports, &rules->allow.items[i].pattern);
    if (rules->outward_ports.overflowed)
        return fail(error, CORDON_ERROR_LIMIT, "at most %d different ports can be allowed", HOST_MAX_PORTS);
    return 0;
}

void host_rules_free(struct host_rules *rules)
{
    free(rules->allow.items);
    free(rules->deny.items);
    free(rules->resolve.items);
    filter_rules_free(&rules->filter);
    for (size_t i = 0; i < rules->changes.count; i++)
        free((char *)rules->changes.items[i].text);
    free(rules->changes.items);
    *rules = (struct host_rules){ 0 };
}

bool ports_contain(const struct ports *ports, uint16_t port)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i] == port)
            return true;
    return false;
}

void ports_add(struct ports *ports, uint16_t port)
{
    if (ports_contain(ports, port))
        return;
    if (ports->count == COUNT_OF(ports->items))
        ports->overflowed = true;
    else
        ports->items[ports->count++] = port;
}

void ports_add_allowed(struct ports *ports, const struct host_pattern *pattern)
{
    ports_add(ports, pattern->port ? pattern->port : PORT_HTTP);
    ports_add(ports, pattern->port ? pattern->port : PORT_HTTPS);
}
