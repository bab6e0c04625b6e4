#include "workspace/history/lookup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/program.h"
#include "store/receipt/digest.h"
#include "workspace/history/tips.h"
#include "workspace/history/work_trees.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_ANSWERS = 4096 };

struct attempt {
    const struct lookup *lookup;
    struct lookup_cache *cache;
    char git[PATH_MAX];
    struct objects objects;
    size_t id_size;      /* for which `blobs` has been filled */
    struct id_set blobs; /* those that exist, of the ones that git would check out as these contents */
};

/* Only if every line ends in CRLF: a command that could choose among them could change what a script means. */
static bool remove_carriage_returns(const struct buffer *text, struct buffer *out)
{
    for (size_t start = 0; start < text->size;) {
        const char *end = memchr(text->data + start, '\n', text->size - start);
        size_t length = end ? (size_t)(end - text->data) - start : text->size - start;
        if (end && (!length || end[-1] != '\r'))
            return false;
        buffer_add(out, text->data + start, end ? length - 1 : length);
        buffer_add_text(out, end ? "\n" : "");
        start += length + 1;
    }
    return !out->failed && out->size < text->size;
}

static bool make_lfs_pointer(const struct buffer *contents, struct buffer *out)
{
    char digest[DIGEST_TEXT_SIZE];
    digest_text_of(contents->data, contents->size, digest);
    buffer_add_format(out, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %zu\n", digest,
                      contents->size);
    return !out->failed;
}

static void add_blob(struct attempt *attempt, const struct buffer *contents)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    struct object_id id = object_id_compute(attempt->id_size, "blob", contents->data, contents->size);
    if (objects_read(&attempt->objects, &id, &stored) == OBJECT_BLOB)
        id_set_add(&attempt->blobs, &id);
}

/* New contents are usually in no blob at all, which saves walking the whole history. */
static bool find_blobs(struct attempt *attempt, size_t id_size)
{
    const struct lookup *lookup = attempt->lookup;
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(buffer_free) struct buffer pointer = { 0 };
    if (attempt->id_size != id_size) {
        attempt->id_size = id_size;
        id_set_free(&attempt->blobs);
        add_blob(attempt, lookup->contents);
        if (S_ISREG(lookup->mode) && remove_carriage_returns(lookup->contents, &text))
            add_blob(attempt, &text);
        if (S_ISREG(lookup->mode) && lookup->contents->size && make_lfs_pointer(lookup->contents, &pointer))
            add_blob(attempt, &pointer);
    }
    return attempt->blobs.count;
}

static bool search_once(struct attempt *attempt, const struct object_id *repository, const struct search_query *query)
{
    struct lookup_cache *cache = attempt->cache;
    AUTO(buffer_free) struct buffer question = { 0 };
    buffer_add(&question, repository->bytes, repository->size);
    buffer_put_string(&question, query->path);
    buffer_put_u32(&question, query->mode);
    buffer_put_u64(&question, attempt->objects.folder_count);
    for (size_t i = 0; i < query->blobs->count; i++)
        buffer_add(&question, query->blobs->entries[i].id.bytes, attempt->id_size);
    struct object_id key = object_id_compute(OBJECT_ID_SHA256_BYTES, "question", question.data, question.size);
    struct id_entry *answer = id_set_find(&cache->answers, &key);
    if (answer || question.failed)
        return !question.failed && answer->value;
    struct search_hint hint = object_id_equal(&cache->repository, repository) ? cache->hint : (struct search_hint){ 0 };
    bool found = search_history(&attempt->objects, query, &hint);
    if (found) {
        cache->repository = *repository;
        cache->hint = hint;
    }
    if (cache->answers.count == MAX_ANSWERS)
        id_set_free(&cache->answers);
    if ((answer = id_set_add(&cache->answers, &key)))
        answer->value = found;
    return found;
}

static const struct id_entry *first_of_user(const struct id_set *tips)
{
    for (size_t i = 0; i < tips->count; i++)
        if (tips->entries[i].value == TIP_OF_USER)
            return &tips->entries[i];
    return NULL;
}

/* At the file's path in each of `count` work trees. */
static bool search_repository(struct attempt *attempt, int git_folder, const struct work_tree *trees, size_t count)
{
    AUTO(id_set_free) struct id_set tips = { 0 };
    struct object_id key;
    if (git_folder < 0 || !tips_key(git_folder, &key))
        return false;
    tips_update(attempt->lookup->history_folder, git_folder, &tips);
    const struct id_entry *tip = first_of_user(&tips);
    if (!tip || !find_blobs(attempt, tip->id.size))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct search_query query = { &tips, trees[i].path, attempt->lookup->mode, &attempt->blobs };
        if (query.path && search_once(attempt, &key, &query))
            return true;
    }
    return false;
}

static void end_attempt(struct attempt *attempt)
{
    objects_close(&attempt->objects);
    for (size_t i = 0; i < attempt->objects.folder_count; i++)
        close(attempt->objects.folders[i]);
    id_set_free(&attempt->blobs);
}

static bool find_git(const struct recording_origin *origin, char out[PATH_MAX])
{
    char real[PATH_MAX];
    return program_find("git", NULL, out, NULL) == 0 && realpath(out, real) && !work_trees_is_in_root(origin, out) &&
           !work_trees_is_in_root(origin, real);
}

bool lookup_in_repositories(const struct lookup *lookup, struct lookup_cache *cache)
{
    AUTO(work_trees_close) struct work_trees trees = { 0 };
    AUTO(end_attempt) struct attempt attempt = { lookup, .cache = cache };
    attempt.objects = (struct objects){ attempt.git, lookup->history_folder, .deadline_ms = lookup->deadline_ms };
    work_trees_find(lookup->origin, lookup->path, &trees);
    if (!trees.count || !find_git(lookup->origin, attempt.git))
        return false;
    /* An object is the same wherever it is found, and a submodule's commit is named by the repository around it. */
    for (size_t i = 0; i < trees.count; i++) {
        int git_folder = trees.items[i].git_folder;
        int folder = git_folder < 0 ? -1 : open_path_only(git_folder, "objects", O_DIRECTORY);
        if (folder >= 0)
            attempt.objects.folders[attempt.objects.folder_count++] = folder;
    }
    for (const struct work_tree *tree = trees.items; tree < trees.items + trees.count; tree++)
        if (tree == trees.top ? search_repository(&attempt, tree->git_folder, trees.items, trees.count)
                              : search_repository(&attempt, tree->git_folder, tree, 1))
            return true;
    return false;
}

void lookup_clear_cache(struct lookup_cache *cache)
{
    id_set_free(&cache->answers);
    *cache = (struct lookup_cache){ 0 };
}
