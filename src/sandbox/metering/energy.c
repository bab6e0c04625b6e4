#include "sandbox/metering/energy.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/cpu_energy.h"
#include "sandbox/metering/nvml.h"

#include <string.h>

enum {
    CARD_PEAK_WATTS = 1500,
    /* A working counter moves every millisecond. Some hypervisors offer one that never does. */
    COUNTER_STUCK_AFTER_US = 50 * 1000,
};

struct card {
    unsigned minor_number;
    bool metered; /* false for a node that is no card, or whose counter has failed */
    uint64_t last_uj, charged_uj;
};

struct interval {
    uint64_t energy_uj, busy_us, own_us;
};

struct energy {
    struct energy_request request;
    int64_t cpu_us;
    struct cpu_energy *counters; /* NULL where there are none, or once they have failed */
    uint64_t share_uj;
    bool shared_out, cpu_unknown;
    uint64_t unmoved_us;
    struct interval unshared; /* grows until the counters have moved and the tree's CPU time is known */
    struct nvml *nvml;
    struct card cards[]; /* one for each node */
};

static bool is_metered(const struct energy *energy, size_t node)
{
    return energy->request.devices->nodes[node].role == ROLE_AUXILIARY || energy->cards[node].metered;
}

static void open_cards(struct energy *energy)
{
    const struct devices *devices = energy->request.devices;
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->nodes[i].role != ROLE_NVIDIA_CARD)
            continue;
        if (!energy->nvml && !(energy->nvml = nvml_open(energy->request.root)))
            return;
        struct card *card = &energy->cards[i];
        const char *digits = path_name(devices->nodes[i].path) + strlen("nvidia");
        card->minor_number = (unsigned)strtoul(digits, NULL, 10);
        card->metered = nvml_read_uj(energy->nvml, card->minor_number, &card->last_uj);
    }
}

static const char *first_unmetered(const struct energy *energy)
{
    for (size_t i = 0; i < energy->request.devices->count; i++)
        if (!is_metered(energy, i))
            return energy->request.devices->nodes[i].path;
    return NULL;
}

struct energy *energy_open(const struct energy_request *request, cordon_error *error)
{
    if (request->budget_uj && devices_check_meterable(request->devices, error) < 0)
        return NULL;
    struct energy *energy = calloc(1, sizeof(*energy) + request->devices->count * sizeof(struct card));
    if (!energy) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    energy->request = *request;
    energy->cpu_us = -1;
    open_cards(energy);
    energy->counters = cpu_energy_open(request->root);
    const char *unmetered = request->budget_uj ? first_unmetered(energy) : NULL;
    if (!unmetered)
        return energy;
    error_set(error, CORDON_ERROR_REFUSED, "an energy budget cannot be kept, because '%s' cannot be metered: %s",
              unmetered, energy->nvml ? "NVML has no energy counter for it" : "NVML (libnvidia-ml.so.1) does not load");
    energy_close(energy);
    return NULL;
}

void energy_close(struct energy *energy)
{
    if (!energy)
        return;
    cpu_energy_close(take_pointer(&energy->counters));
    nvml_close(energy->nvml);
    free(energy);
}

/* The packages' energy is divided as the host's busy time was. The kernel counts that in ticks, so over a short
 * interval it can come out below the tree's own time. */
static void share_out(struct energy *energy)
{
    double share = energy->unshared.own_us ? 1 : 0;
    if (energy->unshared.busy_us > energy->unshared.own_us)
        share = (double)energy->unshared.own_us / (double)energy->unshared.busy_us;
    energy->share_uj += (uint64_t)((double)energy->unshared.energy_uj * share);
    energy->shared_out = true;
    energy->unshared = (struct interval){ 0 };
}

/* Once the counters fail, the whole run is an estimate. */
static void sample_packages(struct energy *energy)
{
    struct cpu_energy_reading reading;
    bool good = cpu_energy_read(energy->counters, &reading);
    energy->unmoved_us = reading.energy_uj ? 0 : energy->unmoved_us + reading.elapsed_us;
    if (!good || energy->unmoved_us > COUNTER_STUCK_AFTER_US) {
        cpu_energy_close(take_pointer(&energy->counters));
        return;
    }
    energy->unshared.energy_uj += reading.energy_uj;
    energy->unshared.busy_us += reading.busy_us;
    if (energy->unshared.energy_uj && !energy->cpu_unknown)
        share_out(energy);
}

/* A card has one counter for all its users, so the tree is charged all of it from when it is first seen using the card.
 * A command can hide that use, which is why under a budget it is charged from the start. */
static void sample_card(struct energy *energy, struct card *card, bool in_use)
{
    uint64_t now_uj = 0;
    if (!nvml_read_uj(energy->nvml, card->minor_number, &now_uj) || now_uj < card->last_uj) {
        card->metered = false;
        return;
    }
    if (in_use || energy->request.budget_uj)
        card->charged_uj += now_uj - card->last_uj;
    card->last_uj = now_uj;
}

void energy_sample(struct energy *energy, int64_t cpu_us, const bool *in_use)
{
    int64_t before_us = energy->cpu_us > 0 ? energy->cpu_us : 0;
    energy->cpu_unknown = cpu_us < 0;
    if (cpu_us > energy->cpu_us) {
        energy->cpu_us = cpu_us;
        energy->unshared.own_us += (uint64_t)(cpu_us - before_us);
    }
    if (energy->counters)
        sample_packages(energy);
    for (size_t i = 0; i < energy->request.devices->count; i++)
        if (energy->cards[i].metered)
            sample_card(energy, &energy->cards[i], !in_use || in_use[i]);
}

static bool cpu_is_measured(const struct energy *energy)
{
    return energy->counters && energy->shared_out;
}

static uint64_t cpu_uj(const struct energy *energy)
{
    uint64_t cpu_us = energy->cpu_us > 0 ? (uint64_t)energy->cpu_us : 0;
    uint64_t milliwatts = energy->request.cpu_milliwatts;
    return cpu_is_measured(energy) ? energy->share_uj : cpu_us / 1000 * milliwatts + cpu_us % 1000 * milliwatts / 1000;
}

static uint64_t cards_uj(const struct energy *energy)
{
    uint64_t total_uj = 0;
    for (size_t i = 0; i < energy->request.devices->count; i++)
        total_uj += energy->cards[i].charged_uj;
    return total_uj;
}

bool energy_spent(const struct energy *energy)
{
    uint64_t budget_uj = energy->request.budget_uj;
    return budget_uj &&
           (cpu_uj(energy) + cards_uj(energy) >= budget_uj || energy->cpu_unknown || first_unmetered(energy));
}

/* Milliwatts are microjoules for each millisecond. */
static uint64_t peak_milliwatts(const struct energy *energy)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t peak = (uint64_t)(cpus > 0 ? cpus : 1) * energy->request.cpu_milliwatts;
    peak += energy->counters ? cpu_energy_peak_watts(energy->counters) * 1000 : 0;
    for (size_t i = 0; i < energy->request.devices->count; i++)
        peak += energy->cards[i].metered ? CARD_PEAK_WATTS * 1000 : 0;
    return peak ? peak : 1;
}

/* Never longer than it would take to spend the rest of the budget at full power. */
uint64_t energy_interval_ms(const struct energy *energy)
{
    if (!energy->request.budget_uj)
        return energy->counters || energy->nvml ? ENERGY_MAX_INTERVAL_MS : 0;
    uint64_t used_uj = cpu_uj(energy) + cards_uj(energy);
    uint64_t left_uj = energy->request.budget_uj > used_uj ? energy->request.budget_uj - used_uj : 0;
    uint64_t interval_ms = left_uj / peak_milliwatts(energy);
    if (interval_ms > ENERGY_MAX_INTERVAL_MS)
        return ENERGY_MAX_INTERVAL_MS;
    return interval_ms < ENERGY_MIN_INTERVAL_MS ? ENERGY_MIN_INTERVAL_MS : interval_ms;
}

static json_t *figure(uint64_t microjoules, const char *provenance, const char *source)
{
    return json_pack("{sI ss ss}", "microjoules", (json_int_t)microjoules, "provenance", provenance, "source", source);
}

static json_t *no_figure(void)
{
    return json_pack("{sn ss sn}", "microjoules", "provenance", "unmetered", "source");
}

static json_t *cpu_figure(const struct energy *energy)
{
    if (energy->cpu_us < 0 || energy->cpu_unknown)
        return no_figure();
    if (cpu_is_measured(energy))
        return figure(cpu_uj(energy), "measured_share", "rapl");
    AUTO_JSON json_t *estimate = figure(cpu_uj(energy), "estimated", "cpu_time");
    json_t *milliwatts = json_integer((json_int_t)energy->request.cpu_milliwatts);
    return json_object_set_new(estimate, "cpu_milliwatts", milliwatts) == 0 ? take_pointer(&estimate) : NULL;
}

static int add_class_figure(json_t *classes, const struct energy *energy, enum device_class kind)
{
    const struct devices *devices = energy->request.devices;
    bool granted = false;
    bool has_card = false;
    bool complete = true;
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->nodes[i].kind != kind)
            continue;
        granted = true;
        has_card |= energy->cards[i].metered;
        complete &= is_metered(energy, i);
    }
    if (!granted)
        return 0;
    json_t *value = has_card && complete ? figure(cards_uj(energy), "measured_device", "nvml") : no_figure();
    return json_object_set_new(classes, device_class_name(kind), value);
}

json_t *energy_json(const struct energy *energy)
{
    AUTO_JSON json_t *classes = json_pack("{so}", "cpu", cpu_figure(energy));
    int status = 0;
    for (enum device_class kind = DEVICE_GPU; kind < DEVICE_CLASS_COUNT; kind++)
        status |= add_class_figure(classes, energy, kind);
    return status == 0 ? take_pointer(&classes) : NULL;
}
