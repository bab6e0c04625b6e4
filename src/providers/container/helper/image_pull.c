#include "providers/container/helper/image_pull.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "providers/common/json_lookup.h"
#include "providers/container/engine.h"

#include <ctype.h>
#include <string.h>

enum { MAX_REFERENCE_LENGTH = 512, MAX_LAYERS = 256, PROGRESS_INTERVAL_MS = 1000 };

struct layer {
    char id[16];
    json_int_t bytes, total_bytes;
    bool done;
};

struct pull {
    const char *reference;
    struct layer layers[MAX_LAYERS];
    size_t layer_count;
    uint64_t told_ms;
};

/* What passes can stand in a URL's path or query as it is. */
static bool is_reference(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (length && text[length] && strchr("._-/:@", text[length])))
        length++;
    return length > 0 && length <= MAX_REFERENCE_LENGTH && !text[length] && !strstr(text, "..") &&
           !strstr(text, "/.") && !strstr(text, "//");
}

static struct layer *find_layer(struct pull *pull, const char *id)
{
    for (size_t i = 0; i < pull->layer_count; i++)
        if (strncmp(pull->layers[i].id, id, sizeof(pull->layers[i].id) - 1) == 0)
            return &pull->layers[i];
    if (pull->layer_count == MAX_LAYERS)
        return NULL;
    struct layer *layer = &pull->layers[pull->layer_count++];
    text_print(layer->id, sizeof(layer->id), "%s", id);
    return layer;
}

static void tell_progress(struct pull *pull)
{
    double bytes = 0;
    size_t done = 0;
    char line[MAX_REFERENCE_LENGTH + 100];
    for (const struct layer *layer = pull->layers; layer < pull->layers + pull->layer_count; layer++) {
        bytes += (double)(layer->done ? layer->total_bytes : layer->bytes);
        done += layer->done;
    }
    text_print(line, sizeof(line), "pulling %s: %zu of %zu layers, %.1f MiB", pull->reference, done, pull->layer_count,
               bytes / (1 << 20));
    progress_tell(line);
    pull->told_ms = clock_now_ms();
}

static int on_pull_event(void *owner, const json_t *event, cordon_error *error)
{
    struct pull *pull = owner;
    const char *failure = json_member_text(json_object_get(event, "errorDetail"), "message");
    const char *status = json_member_text(event, "status");
    const char *id = json_member_text(event, "id");
    if (failure || (failure = json_member_text(event, "error")))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s", failure);
    struct layer *layer = id && status && !text_after(status, "Pulling from") ? find_layer(pull, id) : NULL;
    if (!layer)
        return 0;
    if (text_equal(status, "Downloading")) {
        const json_t *detail = json_object_get(event, "progressDetail");
        layer->bytes = json_number_at(detail, "current");
        layer->total_bytes = json_number_at(detail, "total");
    }
    layer->done |= text_ends_with(status, " complete") || text_equal(status, "Already exists");
    if (clock_now_ms() - pull->told_ms >= PROGRESS_INTERVAL_MS)
        tell_progress(pull);
    return 0;
}

static int pull_image(struct engine_api *api, const char *reference, cordon_error *error)
{
    struct pull pull = { .reference = reference, .told_ms = clock_now_ms() };
    AUTO_ENGINE_CALL call = {
        .method = "POST", .timeout_s = ENGINE_PULL_SILENCE_S, .line = on_pull_event, .owner = &pull
    };
    char line[MAX_REFERENCE_LENGTH + 100];
    text_print(line, sizeof(line), "pulling %s, which %s does not have", reference, api->product);
    progress_tell(line);
    /* With no tag, the engine would pull every one. */
    const char *tag = strpbrk(path_name(reference), ":@") ? "" : ":latest";
    int status = engine_api_call(api, &call, error, "/images/create?fromImage=%s%s", reference, tag);
    if (status < 0)
        error_prefix(error, "cannot pull the image '%s'", reference);
    else
        tell_progress(&pull);
    return status;
}

json_t *image_pull_if_missing(struct engine_api *api, const char *reference, cordon_error *error)
{
    if (!is_reference(reference)) {
        error_set(error, CORDON_ERROR_INVALID, "'%s' is not the name of a container image", reference);
        return NULL;
    }
    for (bool pulled = false;; pulled = true) {
        AUTO_ENGINE_CALL call = { 0 };
        if (engine_api_call(api, &call, error, "/images/%s/json", reference) == 0 && call.answer)
            return take_pointer(&call.answer);
        if (call.status && call.status < 400)
            error_set(error, CORDON_ERROR_UNAVAILABLE, "the engine's answer is not JSON");
        if (call.status != 404 || pulled) {
            error_prefix(error, "cannot use the image '%s'", reference);
            return NULL;
        }
        if (pull_image(api, reference, error) < 0)
            return NULL;
    }
}
