#include "sandbox/metering/observer.h"

#include "base/scope.h"
#include "os/open_devices.h"
#include "protocol/guest.h"
#include "store/receipt/digest.h"

/* Scans for open devices are frequent at first, so that a short command gets some. */
enum { SCAN_FIRST_MS = 2, SCAN_MAX_MS = 100 };

static const char *const stream_names[OBSERVED_STREAM_COUNT] = { "stdin", "stdout", "stderr", "terminal_input",
                                                                 "terminal_output" };

struct observer {
    struct observer_request request;
    struct digest digests[OBSERVED_STREAM_COUNT];
    struct energy *energy;
    struct timer meter_timer, scan_timer;
    uint64_t scan_interval_ms;
    pid_t pid;
    bool descendants, could_scan;
    bool seen[]; /* one for each node */
};

static void sample(struct observer *observer)
{
    energy_sample(observer->energy, observer->request.cpu_us(observer->request.owner),
                  observer->could_scan ? observer->seen : NULL);
}

static void schedule_sample(struct observer *observer)
{
    uint64_t interval_ms = observer->request.loop ? energy_interval_ms(observer->energy) : 0;
    if (interval_ms)
        timer_start(observer->request.loop, &observer->meter_timer, interval_ms);
}

static void on_meter_due(void *owner)
{
    struct observer *observer = owner;
    sample(observer);
    if (energy_spent(observer->energy))
        observer->request.budget_spent(observer->request.owner);
    else
        schedule_sample(observer);
}

static void on_scan_due(void *owner)
{
    struct observer *observer = owner;
    const struct devices *devices = observer->request.energy.devices;
    struct device_file files[DEVICES_MAX_NODES];
    for (size_t i = 0; i < devices->count; i++)
        files[i] = (struct device_file){ devices->nodes[i].path, devices->nodes[i].number };
    observer->could_scan |=
        open_devices_scan(files, devices->count, observer->pid, observer->descendants, observer->seen);
    observer->scan_interval_ms += observer->scan_interval_ms / 2;
    if (observer->scan_interval_ms > SCAN_MAX_MS)
        observer->scan_interval_ms = SCAN_MAX_MS;
    for (size_t i = 0; i < devices->count; i++) {
        if (!observer->seen[i]) {
            timer_start(observer->request.loop, &observer->scan_timer, observer->scan_interval_ms);
            return;
        }
    }
}

struct observer *observer_open(const struct observer_request *request, cordon_error *error)
{
    AUTO_FREE struct observer *observer = calloc(1, sizeof(*observer) + request->energy.devices->count * sizeof(bool));
    if (!observer) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    observer->request = *request;
    observer->meter_timer = (struct timer){ .due = on_meter_due, .owner = observer };
    observer->scan_timer = (struct timer){ .due = on_scan_due, .owner = observer };
    for (size_t i = 0; i < OBSERVED_STREAM_COUNT; i++)
        digest_begin(&observer->digests[i]);
    observer->energy = energy_open(&request->energy, error);
    if (!observer->energy)
        return NULL;
    schedule_sample(observer);
    return take_pointer(&observer);
}

void observer_close(struct observer *observer)
{
    if (!observer)
        return;
    timer_stop(&observer->meter_timer);
    timer_stop(&observer->scan_timer);
    energy_close(observer->energy);
    free(observer);
}

void observer_watch_devices(struct observer *observer, pid_t pid, bool descendants)
{
    if (!observer || pid <= 0 || observer->request.energy.devices->count == 0)
        return;
    observer->pid = pid;
    observer->descendants = descendants;
    observer->scan_interval_ms = SCAN_FIRST_MS;
    timer_start(observer->request.loop, &observer->scan_timer, SCAN_FIRST_MS);
}

void observer_add_bytes(struct observer *observer, enum observed_stream stream, const void *bytes, size_t size)
{
    if (observer && observer->request.hashes)
        digest_add(&observer->digests[stream], bytes, size);
}

/* A stream that shares another's descriptor has no bytes that can be told apart. */
static json_t *stream_json(const struct observer *observer, size_t stream)
{
    const uint8_t *kinds = observer->request.streams;
    uint8_t kind = kinds && stream <= OBSERVED_STDERR ? kinds[stream] : STREAM_DESCRIPTOR;
    if (kind == STREAM_SAME_AS_STDOUT && kinds[OBSERVED_STDOUT] != STREAM_TERMINAL)
        return json_pack("{ss}", "part_of", stream_names[OBSERVED_STDOUT]);
    if (kind == STREAM_SAME_AS_STDOUT || kind == STREAM_TERMINAL)
        return json_pack("{ss}", "part_of",
                         stream_names[stream == OBSERVED_STDIN ? OBSERVED_TERMINAL_INPUT : OBSERVED_TERMINAL_OUTPUT]);
    return digest_json(&observer->digests[stream]);
}

static json_t *streams_json(const struct observer *observer)
{
    AUTO_JSON json_t *streams = json_object();
    size_t count = observer->request.has_terminal ? OBSERVED_STREAM_COUNT : OBSERVED_STDERR + 1;
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(streams, stream_names[i], stream_json(observer, i)) < 0)
            return NULL;
    return take_pointer(&streams);
}

int observer_report(struct observer *observer, json_t *result)
{
    if (!observer)
        return 0;
    const struct devices *devices = observer->request.energy.devices;
    timer_stop(&observer->scan_timer);
    if (!observer->request.energy.budget_uj)
        timer_stop(&observer->meter_timer);
    sample(observer);
    json_t *seen = observer->could_scan || devices->count == 0 ? devices_json(devices, observer->seen) : json_null();
    int status = json_object_set_new(result, "devices",
                                     json_pack("{soso}", "granted", devices_json(devices, NULL), "seen_in_use", seen));
    status |= json_object_set_new(result, "energy", energy_json(observer->energy));
    return observer->request.hashes ? status | json_object_set_new(result, "streams", streams_json(observer)) : status;
}
