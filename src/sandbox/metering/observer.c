#include "sandbox/metering/observer.h"

#include "base/scope.h"
#include "protocol/guest.h"
#include "sandbox/metering/device_use.h"
#include "store/receipt/digest.h"

/* Looks are frequent at first, so that a short command gets some. */
enum { LOOK_FIRST_MS = 2, LOOK_MAX_MS = 100 };

static const char *const stream_names[WITNESS_STREAM_COUNT] = { "stdin", "stdout", "stderr", "terminal_input",
                                                                "terminal_output" };

struct witness {
    struct witness_request request;
    struct digest digests[WITNESS_STREAM_COUNT];
    struct energy *energy;
    struct timer meter_timer, look_timer;
    uint64_t look_interval_ms;
    pid_t pid;
    bool descendants, could_look;
    bool seen[]; /* one for each node */
};

static void sample(struct witness *witness)
{
    energy_sample(witness->energy, witness->request.cpu_us(witness->request.owner),
                  witness->could_look ? witness->seen : NULL);
}

static void schedule_sample(struct witness *witness)
{
    uint64_t interval_ms = witness->request.loop ? energy_interval_ms(witness->energy) : 0;
    if (interval_ms)
        timer_start(witness->request.loop, &witness->meter_timer, interval_ms);
}

static void on_meter_due(void *owner)
{
    struct witness *witness = owner;
    sample(witness);
    if (energy_spent(witness->energy))
        witness->request.budget_spent(witness->request.owner);
    else
        schedule_sample(witness);
}

static void on_look_due(void *owner)
{
    struct witness *witness = owner;
    const struct devices *devices = witness->request.energy.devices;
    witness->could_look |= device_use_scan(devices, witness->pid, witness->descendants, witness->seen);
    witness->look_interval_ms += witness->look_interval_ms / 2;
    if (witness->look_interval_ms > LOOK_MAX_MS)
        witness->look_interval_ms = LOOK_MAX_MS;
    for (size_t i = 0; i < devices->count; i++) {
        if (!witness->seen[i]) {
            timer_start(witness->request.loop, &witness->look_timer, witness->look_interval_ms);
            return;
        }
    }
}

struct witness *witness_open(const struct witness_request *request, cordon_error *error)
{
    AUTO_FREE struct witness *witness = calloc(1, sizeof(*witness) + request->energy.devices->count * sizeof(bool));
    if (!witness) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    witness->request = *request;
    witness->meter_timer = (struct timer){ .due = on_meter_due, .owner = witness };
    witness->look_timer = (struct timer){ .due = on_look_due, .owner = witness };
    for (size_t i = 0; i < WITNESS_STREAM_COUNT; i++)
        digest_begin(&witness->digests[i]);
    witness->energy = energy_open(&request->energy, error);
    if (!witness->energy)
        return NULL;
    schedule_sample(witness);
    return take_pointer(&witness);
}

void witness_close(struct witness *witness)
{
    if (!witness)
        return;
    timer_stop(&witness->meter_timer);
    timer_stop(&witness->look_timer);
    energy_close(witness->energy);
    free(witness);
}

void witness_watch(struct witness *witness, pid_t pid, bool descendants)
{
    if (!witness || pid <= 0 || witness->request.energy.devices->count == 0)
        return;
    witness->pid = pid;
    witness->descendants = descendants;
    witness->look_interval_ms = LOOK_FIRST_MS;
    timer_start(witness->request.loop, &witness->look_timer, LOOK_FIRST_MS);
}

void witness_see(struct witness *witness, enum witness_stream stream, const void *bytes, size_t size)
{
    if (witness && witness->request.hashes)
        digest_add(&witness->digests[stream], bytes, size);
}

/* A stream that shares another's descriptor has no bytes that can be told apart. */
static json_t *stream_json(const struct witness *witness, size_t stream)
{
    const uint8_t *kinds = witness->request.streams;
    uint8_t kind = kinds && stream <= WITNESS_STDERR ? kinds[stream] : STREAM_DESCRIPTOR;
    if (kind == STREAM_SAME_AS_STDOUT && kinds[WITNESS_STDOUT] != STREAM_TERMINAL)
        return json_pack("{ss}", "part_of", stream_names[WITNESS_STDOUT]);
    if (kind == STREAM_SAME_AS_STDOUT || kind == STREAM_TERMINAL)
        return json_pack("{ss}", "part_of",
                         stream_names[stream == WITNESS_STDIN ? WITNESS_TERMINAL_INPUT : WITNESS_TERMINAL_OUTPUT]);
    return digest_json(&witness->digests[stream]);
}

static json_t *streams_json(const struct witness *witness)
{
    AUTO_JSON json_t *streams = json_object();
    size_t count = witness->request.has_terminal ? WITNESS_STREAM_COUNT : WITNESS_STDERR + 1;
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(streams, stream_names[i], stream_json(witness, i)) < 0)
            return NULL;
    return take_pointer(&streams);
}

int witness_report(struct witness *witness, json_t *result)
{
    if (!witness)
        return 0;
    const struct devices *devices = witness->request.energy.devices;
    timer_stop(&witness->look_timer);
    if (!witness->request.energy.budget_uj)
        timer_stop(&witness->meter_timer);
    sample(witness);
    json_t *seen = witness->could_look || devices->count == 0 ? devices_json(devices, witness->seen) : json_null();
    int status = json_object_set_new(result, "devices",
                                     json_pack("{soso}", "granted", devices_json(devices, NULL), "seen_in_use", seen));
    status |= json_object_set_new(result, "energy", energy_json(witness->energy));
    return witness->request.hashes ? status | json_object_set_new(result, "streams", streams_json(witness)) : status;
}
