#include "workspace/history/search.h"

#include "base/scope.h"
#include "base/text.h"
#include "workspace/history/tips.h"
#include "workspace/journal/file_state.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_COMMITS = 1 << 18 };
enum { MODE_TREE = 0040000, MODE_FILE = 0100000, MODE_LINK = 0120000, MODE_SUBMODULE = 0160000, MODE_TYPE = 0170000 };

enum verdict { UNKNOWN, LACKS, HAS };

struct search {
    struct objects *objects;
    const struct search_query *query;
    /* Each one's value is its barrier: the sandboxes' tips among that many of the first stop the walk from it. */
    struct id_set commits;
    uint32_t *queue; /* of indexes in `commits` */
    size_t queue_count;
    struct id_set folders; /* the verdicts on the trees of the path's first name, which seldom changes */
};

/* Moves past a line "FIELD ID" of a commit or a tag. */
static bool take_field(const char **text, const char *field, struct object_id *id)
{
    const char *value = text_after(*text, field);
    if (!value || !object_id_parse(value, id) || value[2 * (size_t)id->size] != '\n')
        return false;
    *text = value + 2 * (size_t)id->size + 1;
    return true;
}

/* Returns the entry's mode, or 0 if there is none. Each is "MODE NAME", a NUL, and an id. */
static unsigned long find_entry(const struct buffer *tree, size_t id_size, const char *path, struct object_id *id)
{
    size_t length = strcspn(path, "/");
    for (struct cursor entries = cursor_over(tree->data, tree->size); entries.left;) {
        char *name;
        unsigned long mode = strtoul(cursor_string(&entries), &name, 8);
        if (!object_id_take(&entries, id_size, id) || entries.failed)
            return 0;
        if (*name == ' ' && strncmp(name + 1, path, length) == 0 && !name[1 + length])
            return mode;
    }
    return 0;
}

/* Taking the right to execute away is harmless. */
static bool is_wanted(const struct search_query *query, unsigned long mode, const struct object_id *id)
{
    if (!id_set_find(query->blobs, id))
        return false;
    if (S_ISLNK(query->mode))
        return (mode & MODE_TYPE) == MODE_LINK;
    return (mode & MODE_TYPE) == MODE_FILE && ((mode & S_IXUSR) || !(query->mode & ANY_EXECUTE));
}

static enum verdict judge_commit(struct search *search, const struct object_id *id, const char *path);

static enum verdict judge_tree(struct search *search, const struct object_id *id, const char *path)
{
    struct buffer tree = { 0 };
    struct object_id entry;
    bool is_read = objects_read(search->objects, id, &tree) == OBJECT_TREE;
    unsigned long mode = is_read ? find_entry(&tree, id->size, path, &entry) : 0;
    buffer_free(&tree);
    if (!mode)
        return is_read ? LACKS : UNKNOWN;
    const char *rest = strchr(path, '/');
    if (!rest)
        return is_wanted(search->query, mode, &entry) ? HAS : LACKS;
    if (mode != MODE_TREE && mode != MODE_SUBMODULE)
        return LACKS;
    bool is_first = path == search->query->path;
    struct id_entry *known = is_first ? id_set_find(&search->folders, &entry) : NULL;
    if (known)
        return known->value;
    enum verdict verdict = (mode == MODE_TREE ? judge_tree : judge_commit)(search, &entry, rest + 1);
    if (is_first && (known = id_set_add(&search->folders, &entry)))
        known->value = verdict;
    return verdict;
}

static enum verdict judge_commit(struct search *search, const struct object_id *id, const char *path)
{
    struct buffer commit = { 0 };
    struct object_id tree;
    bool is_read = objects_read(search->objects, id, &commit) == OBJECT_COMMIT && commit.size &&
                   take_field(&(const char *){ commit.data }, "tree ", &tree);
    buffer_free(&commit);
    return is_read ? judge_tree(search, &tree, path) : UNKNOWN;
}

/* A parent that cannot be read may have been removed in order to hide it. */
static bool all_parents_lack(struct search *search, const char *parents)
{
    for (struct object_id parent; take_field(&parents, "parent ", &parent);)
        if (judge_commit(search, &parent, search->query->path) != LACKS)
            return false;
    return true;
}

static void enqueue(struct search *search, const struct object_id *id, uint32_t barrier)
{
    const struct id_set *tips = search->query->tips;
    const struct id_entry *tip = id_set_find(tips, id);
    struct id_entry *commit = id_set_find(&search->commits, id);
    if ((tip && tip->value == TIP_OF_SANDBOX && tip < tips->entries + barrier) ||
        (commit && commit->value <= barrier) || search->queue_count == MAX_COMMITS ||
        !(commit = id_set_add(&search->commits, id)))
        return;
    commit->value = barrier;
    uint32_t *place = array_append(&search->queue, &search->queue_count, sizeof(*place));
    if (place)
        *place = (uint32_t)(commit - search->commits.entries);
}

static bool visit(struct search *search, const struct id_entry *commit)
{
    AUTO(buffer_free) struct buffer contents = { 0 };
    struct object_id id;
    enum object_type type = objects_read(search->objects, &commit->id, &contents);
    const char *text = contents.size ? contents.data : "";
    if (type == OBJECT_TAG && take_field(&text, "object ", &id))
        enqueue(search, &id, commit->value);
    if (type != OBJECT_COMMIT || !take_field(&text, "tree ", &id))
        return false;
    if (judge_tree(search, &id, search->query->path) == HAS && (!commit->value || all_parents_lack(search, text)))
        return true;
    while (take_field(&text, "parent ", &id))
        enqueue(search, &id, commit->value);
    return false;
}

/* The newest first. */
static void enqueue_tips(struct search *search)
{
    const struct id_set *tips = search->query->tips;
    size_t barrier = tips->count;
    for (size_t i = tips->count; i-- > 0;) {
        if (tips->entries[i].value != TIP_OF_USER)
            continue;
        for (barrier = barrier < i ? barrier : i; barrier && tips->entries[barrier - 1].value == TIP_OF_USER;)
            barrier--;
        enqueue(search, &tips->entries[i].id, (uint32_t)barrier);
    }
}

static void free_search(struct search *search)
{
    id_set_free(&search->commits);
    id_set_free(&search->folders);
    free(search->queue);
}

bool search_history(struct objects *objects, const struct search_query *query, struct search_hint *hint)
{
    AUTO(free_search) struct search search = { objects, .query = query };
    if (hint->commit.size)
        enqueue(&search, &hint->commit, hint->barrier);
    enqueue_tips(&search);
    for (size_t next = 0; next < search.queue_count && !objects->has_failed; next++) {
        const struct id_entry commit = search.commits.entries[search.queue[next]];
        if (visit(&search, &commit)) {
            *hint = (struct search_hint){ commit.id, commit.value };
            return true;
        }
    }
    return false;
}
