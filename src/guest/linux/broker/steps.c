#include "guest/linux/broker/steps.h"

#include "base/scope.h"
#include "guest/linux/broker/keeper_link.h"
#include "os/clock.h"
#include "os/file.h"

enum { KNOWN_FILES = 32 * 1024, KNOWLEDGE_MASK = 3 };

static struct step *steps;
static uint64_t last_serial;
/* A hash of the step and the file, with what is known of it in its lowest bits. */
static uint64_t known_files[KNOWN_FILES];

struct step *steps_find(uint32_t slot)
{
    struct step *step = steps;
    while (step && step->slot != slot)
        step = step->next;
    return step;
}

struct step *steps_any(void)
{
    return steps;
}

struct step *steps_need(uint32_t slot)
{
    struct step *step = steps_find(slot);
    if (step || !(step = malloc(sizeof(*step))))
        return step;
    AUTO(message_close_fds) struct message reply;
    keeper_link_ask(slot, GUARD_OPEN_LOG, NULL, -1, &reply);
    *step = (struct step){ steps, slot, ++last_serial, .log = message_take_fd(&reply, 0) };
    return steps = step;
}

void steps_end(uint32_t slot)
{
    struct step **link = &steps;
    while (*link && (*link)->slot != slot)
        link = &(*link)->next;
    struct step *step = *link;
    if (!step)
        return;
    *link = step->next;
    steps_flush(step);
    close_fd(&step->log);
    buffer_free(&step->unwritten);
    strings_free(&step->repositories);
    free(step);
}

void steps_log(struct step *step, struct log_record *record)
{
    record->time_ms = clock_wall_ms();
    if (step->log >= 0)
        log_put(&step->unwritten, record);
}

static void cut_log(struct step *step, int cause)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    close_fd(&step->log);
    buffer_put_u32(&body, (uint32_t)cause);
    keeper_link_ask(step->slot, GUARD_CUT_LOG, &body, -1, NULL);
}

void steps_flush(struct step *step)
{
    struct buffer *unwritten = &step->unwritten;
    if (step->log < 0 || (!unwritten->size && !unwritten->failed))
        return;
    bool is_full = (step->log_bytes += unwritten->size) > LOG_MAX_BYTES;
    if (is_full)
        steps_log(step, &(struct log_record){ .kind = LOG_CUT });
    if (unwritten->failed || write_all(step->log, unwritten->data, unwritten->size) < 0)
        cut_log(step, unwritten->failed ? ENOMEM : errno);
    else if (is_full)
        cut_log(step, EFBIG);
    buffer_truncate(unwritten, 0);
}

void steps_flush_all(void)
{
    for (struct step *step = steps; step; step = step->next)
        steps_flush(step);
}

static uint64_t hash_of(const struct step *step, const struct file_identity *file)
{
    const uint64_t parts[] = { step->serial, file->device, file->inode, (uint64_t)file->born.tv_sec,
                               (uint64_t)file->born.tv_nsec };
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        hash = (hash ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash & ~(uint64_t)KNOWLEDGE_MASK;
}

enum file_knowledge steps_know_file(const struct step *step, const struct file_identity *file)
{
    uint64_t known = known_files[file->inode % KNOWN_FILES];
    return (known & ~(uint64_t)KNOWLEDGE_MASK) == hash_of(step, file) ? known & KNOWLEDGE_MASK : FILE_UNKNOWN;
}

void steps_note_file(const struct step *step, const struct file_identity *file, enum file_knowledge knowledge)
{
    known_files[file->inode % KNOWN_FILES] = hash_of(step, file) | knowledge;
}
