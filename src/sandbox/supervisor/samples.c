#include "sandbox/supervisor/samples.h"

#include "base/scope.h"
#include "os/clock.h"
#include "protocol/measure.h"
#include "sandbox/core/resource_limits.h"

enum { INTERVAL_MS = 5000, MAX_SAMPLES = 720, GUEST_PATIENCE_MS = 3000 };

struct sample {
    int64_t time_ms;
    uint64_t milli_cpus; /* on average since the one before, or since the start */
    uint64_t figures[MEASURE_COUNT];
};

struct samples {
    struct supervisor *supervisor;
    struct sample ring[MAX_SAMPLES];
    uint64_t count;   /* ever taken */
    uint64_t last_us; /* of the newest, by freeze_clock_us */
    unsigned left;    /* to be taken if nobody asks again */
    bool is_awaited;
    struct timer next, patience;
};

static json_t *sample_json(const struct sample *sample)
{
    static const char *const names[MEASURE_COUNT] = { "cpu_us", "memory_bytes", "cache_bytes", "disk_used_bytes",
                                                      "disk_total_bytes" };
    json_t *report =
        json_pack("{sI sI}", "time_ms", (json_int_t)sample->time_ms, "milli_cpus", (json_int_t)sample->milli_cpus);
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        json_object_set_new(report, names[i], json_integer((json_int_t)sample->figures[i]));
    return report;
}

static void answer(const struct samples *samples, struct connection *connection)
{
    json_t *list = json_array();
    for (uint64_t i = samples->count > MAX_SAMPLES ? samples->count - MAX_SAMPLES : 0; i < samples->count; i++)
        json_array_append_new(list, sample_json(&samples->ring[i % MAX_SAMPLES]));
    connection->purpose = PURPOSE_ANY;
    connection_report(connection, list);
}

static void answer_waiting(void *owner)
{
    struct samples *samples = owner;
    timer_stop(&samples->patience);
    for (struct connection *connection = samples->supervisor->connections; connection; connection = connection->next)
        if (connection->purpose == PURPOSE_SAMPLES)
            answer(samples, connection);
}

static void take(void *owner)
{
    struct samples *samples = owner;
    struct supervisor *supervisor = samples->supervisor;
    const struct keeper *keeper = supervisor->keeper;
    if (!keeper || !keeper->channel || samples->left == 0)
        return;
    samples->left--;
    timer_start(&supervisor->loop, &samples->next, INTERVAL_MS);
    if (samples->is_awaited || freeze_is_held(keeper))
        return;
    samples->is_awaited = true;
    channel_post(keeper->channel, GUEST_MEASURE, 0, NULL);
    timer_start(&supervisor->loop, &samples->patience, GUEST_PATIENCE_MS);
}

/* A meter outside the sandbox is believed over the guest. */
void samples_add(struct supervisor *supervisor, struct cursor *body)
{
    struct samples *samples = supervisor->samples;
    if (!samples || !samples->is_awaited || !supervisor->keeper)
        return;
    struct sample sample = { .time_ms = clock_wall_ms() };
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        sample.figures[i] = cursor_u64(body) & INT64_MAX;
    int64_t metered_us = resource_limits_usage(supervisor->keeper).cpu_us;
    uint64_t cpu_us = sample.figures[MEASURE_CPU_US] =
        metered_us < 0 ? sample.figures[MEASURE_CPU_US] : (uint64_t)metered_us;
    uint64_t before_us = samples->count ? samples->ring[(samples->count - 1) % MAX_SAMPLES].figures[MEASURE_CPU_US] : 0;
    uint64_t now_us = freeze_clock_us(supervisor->keeper);
    sample.milli_cpus = cpu_us > before_us ? (cpu_us - before_us) / ((now_us - samples->last_us) / 1000 + 1) : 0;
    samples->ring[samples->count++ % MAX_SAMPLES] = sample;
    samples->last_us = now_us;
    samples->is_awaited = false;
    answer_waiting(samples);
}

int samples_serve(struct connection *connection, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    struct samples *samples = supervisor->samples;
    int status = supervisor_check_open(supervisor, error);
    if (status < 0)
        return status;
    if (!samples) {
        if (!(samples = supervisor->samples = calloc(1, sizeof(*samples))))
            return fail_memory(error);
        samples->supervisor = supervisor;
        samples->last_us = supervisor->launched_us;
        samples->next = (struct timer){ .due = take, .owner = samples };
        samples->patience = (struct timer){ .due = answer_waiting, .owner = samples };
    }
    samples->left = MAX_SAMPLES;
    if (!samples->next.link)
        take(samples);
    if (samples->patience.link)
        connection->purpose = PURPOSE_SAMPLES;
    else
        answer(samples, connection);
    return 0;
}
