#include "api/operator.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/telemetry/telemetry.h"
#include "os/helper.h"
#include "policy/config.h"
#include "policy/ssh_hosts.h"
#include "providers/vm/image_build/build.h"
#include "store/hub.h"
#include "store/outbox.h"
#include "store/receipt/envelope.h"
#include "store/root_copy/root_copy.h"

#include <inttypes.h>
#include <sys/resource.h>

_Static_assert((int)OPERATOR_RECEIPT_MAX_BYTES == ENVELOPE_MAX_BYTES, "the command reads what the library takes");

enum { HUB_TASK_TIMEOUT_MS = 60 * 60 * 1000 };

static json_t *or_out_of_memory(json_t *report, cordon_error *error)
{
    if (!report)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return report;
}

/* Each host that is being asked takes a few descriptors. */
static void make_room_for_hosts(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

json_t *operator_hosts(const struct strings *names, cordon_error *error)
{
    make_room_for_hosts();
    return telemetry_hosts(names, error);
}

json_t *operator_stale(const struct strings *names, uint64_t older_than_ms, struct strings *problems,
                       cordon_error *error)
{
    make_room_for_hosts();
    return telemetry_stale(names, older_than_ms, problems, error);
}

json_t *operator_reap(const struct strings *names, bool apply, struct strings *problems, cordon_error *error)
{
    make_room_for_hosts();
    return telemetry_reap(names, apply, problems, error);
}

static size_t count_checks(const json_t *report, const char *status)
{
    size_t count = 0;
    size_t index;
    json_t *check;
    json_array_foreach (json_object_get(report, "checks"), index, check)
        count += text_equal(json_member_text(check, "status"), status);
    return count;
}

json_t *operator_canary(const char *host, const json_t *options, char summary[OPERATOR_SUMMARY_SIZE],
                        struct strings *problems, cordon_error *error)
{
    const char *usual = getenv("CORDON_HOST");
    cordon_error cause;
    if (!host)
        host = usual && usual[0] ? usual : HOST_LOCAL;
    json_t *report = telemetry_canary(host, options, error);
    if (!report)
        return NULL;
    text_print(summary, OPERATOR_SUMMARY_SIZE, "the canary %s on %s: %zu passed, %zu failed, %zu skipped",
               json_is_true(json_object_get(report, "passed")) ? "passed" : "failed", json_member_text(report, "host"),
               count_checks(report, "passed"), count_checks(report, "failed"), count_checks(report, "skipped"));
    if (canary_report_save(report, &cause) < 0)
        strings_add(problems, cause.message);
    if (hub_report_canary(summary, report, &cause) < 0)
        strings_add_format(problems, "the report was not queued for the hub: %s", cause.message);
    return report;
}

/* Whatever speaks HTTP is a helper's job, so that the command needs no library for it. */
static int run_hub_task(const char *task, cordon_error *error)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    const struct helper hub = { .job = HUB_JOB, .arguments = (const char *const[]){ task, NULL } };
    int status = helper_run(&hub, HUB_TASK_TIMEOUT_MS, &output, error);
    if (status <= 0)
        return status;
    return output.size ? fail(error, CORDON_ERROR_UNAVAILABLE, "%s", output.data)
                       : fail(error, CORDON_ERROR_SYSTEM, HUB_JOB " ended with the status %d", status);
}

static int drop_messages(struct store *store, int64_t sequence, cordon_error *error)
{
    int dropped = outbox_remove(store, sequence, error);
    if (dropped == 0 && sequence)
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no message %" PRId64 " in the outbox", sequence);
    return dropped;
}

json_t *operator_outbox(enum outbox_action action, int64_t sequence, int limit, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    store_sweep(); /* the end of a sandbox whose keeper was killed has to be queued too */
    AUTO_STORE struct store *store = store_open(error);
    if (!store || (action == OUTBOX_FLUSH && run_hub_task("flush", error) < 0) ||
        (action == OUTBOX_DROP && drop_messages(store, sequence, error) < 0) || config_load(&config, error) < 0)
        return NULL;
    AUTO_JSON json_t *messages = outbox_list(store, limit, error);
    int waiting = messages ? outbox_count(store, error) : -1;
    if (waiting < 0)
        return NULL;
    return or_out_of_memory(json_pack("{si so si sO}", "schema_version", SCHEMA_VERSION, "hub", json_text(config.hub),
                                      "waiting", waiting, "messages", messages),
                            error);
}

json_t *operator_register(bool dry_run, cordon_error *error)
{
    if (!dry_run && run_hub_task("register", error) < 0)
        return NULL;
    return or_out_of_memory(hub_capability(NULL, NULL), error);
}

int operator_build_image(struct image_order *order, cordon_error *error)
{
    if (!order->name)
        order->name = IMAGE_DEFAULT;
    const struct recipe recipe = { .name = order->name,
                                   .root = order->root,
                                   .container = order->container,
                                   .disk = order->disk,
                                   .packages = order->packages,
                                   .kernel = order->kernel,
                                   .modules = order->modules,
                                   .boot_timeout_ms = order->boot_timeout_ms };
    return image_build(&recipe, error);
}

int operator_remove_image(const char *name, cordon_error *error)
{
    return image_remove(name, error);
}

json_t *operator_images(cordon_error *error)
{
    return image_list(error);
}

int operator_copy_root(const struct strings *left_out, cordon_error *error)
{
    return root_copy_make(left_out, error);
}

int operator_remove_root(cordon_error *error)
{
    return root_copy_remove(error);
}

json_t *operator_key(cordon_error *error)
{
    uint8_t key[KEY_BYTES];
    char key_id[DIGEST_TEXT_SIZE];
    AUTO_FREE char *pem = cordon_public_key(error);
    if (!pem || pem_decode(PEM_PUBLIC, pem, key, error) < 0)
        return NULL;
    pem_key_id(key, key_id);
    return or_out_of_memory(
        json_pack("{si ss ss}", "schema_version", SCHEMA_VERSION, "key_id", key_id, "public_key", pem), error);
}
