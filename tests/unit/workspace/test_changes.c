/* A stage's stored list of changes, and the reading of git's index. */
#include "base/scope.h"
#include "workspace/journal/changes.h"
#include "workspace/stage/git_index.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static void add(struct changes *changes, uint8_t root, const char *path)
{
    struct change change = { (char *)path, root, .staged = { S_IFREG | 0644, .size_bytes = strlen(path) } };
    assert_int_equal(changes_add(changes, &change, NULL), 0);
}

static int reread(const struct changes *changes, size_t missing_bytes, struct changes *read)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    changes_put(&stored, changes);
    struct cursor bytes = cursor_over(stored.data, stored.size - missing_bytes);
    changes_free(read);
    return changes_get(&bytes, 2, read, NULL);
}

static void what_is_beneath_a_folder_follows_it(void **unused)
{
    (void)unused;
    static const char *const sorted[] = { "a", "a/b", "a/b/c", "a/c", "a b", "a.txt", "b" };
    AUTO_CHANGES changes = { 0 };
    AUTO_CHANGES read = { 0 };
    add(&changes, 1, "a/d");
    for (size_t i = COUNT_OF(sorted); i-- > 0;)
        add(&changes, 0, sorted[i]);
    changes_sort(&changes);
    assert_int_equal(reread(&changes, 0, &read), 0);
    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        assert_string_equal(read.items[i].path, sorted[i]);
        assert_int_equal(read.items[i].staged.size_bytes, strlen(sorted[i]));
    }
    assert_string_equal(changes_beyond(&read, read.items)->path, "a b");
    assert_string_equal(changes_parent(&read, changes_find(&read, 0, "a/c"))->path, "a");
    assert_null(changes_parent(&read, changes_find(&read, 1, "a/d")));
}

static void a_list_that_is_cut_short_or_leaves_its_root_is_refused(void **unused)
{
    (void)unused;
    static const char *const second_paths[] = { "b/../../x", "b//c", "b/", "b/.", "a", "/b", "" };
    AUTO_CHANGES read = { 0 };
    for (size_t i = 0; i < COUNT_OF(second_paths); i++) {
        AUTO_CHANGES changes = { 0 };
        add(&changes, 0, "a");
        assert_int_equal(reread(&changes, 1 + 5 * i, &read), -CORDON_ERROR_PROTOCOL);
        add(&changes, 0, second_paths[i]);
        assert_int_equal(reread(&changes, 0, &read), -CORDON_ERROR_PROTOCOL);
    }
}

static void add_filler(struct buffer *out, int value, size_t size)
{
    while (size--)
        buffer_put_u8(out, (uint8_t)value);
}

static void make_index(struct buffer *out, size_t id_bytes, int cached, int id)
{
    buffer_add_text(out, "DIRC");
    buffer_put_u32(out, 2);
    buffer_put_u32(out, 1);
    size_t start = out->size;
    add_filler(out, cached, 24);
    buffer_put_u32(out, S_IFREG | 0644);
    add_filler(out, cached, 12);
    add_filler(out, id, id_bytes);
    buffer_put_u16(out, 4);
    buffer_put_string(out, "name");
    add_filler(out, 0, (start - out->size) % 8);
    add_filler(out, cached, id_bytes);
}

static void an_index_is_known_by_what_it_lists(void **unused)
{
    (void)unused;
    for (size_t id_bytes = 20; id_bytes <= 32; id_bytes += 12) {
        uint8_t digests[3][SHA256_BYTES];
        for (int i = 0; i < 3; i++) {
            AUTO(buffer_free) struct buffer index = { 0 };
            make_index(&index, id_bytes, 1 + i, i == 2 ? 8 : 7);
            for (size_t size = 0; size < index.size; size++)
                assert_false(id_bytes == 20 && git_index_digest(cursor_over(index.data, size), digests[i]));
            assert_true(git_index_digest(cursor_over(index.data, index.size), digests[i]));
        }
        assert_memory_equal(digests[0], digests[1], SHA256_BYTES);
        assert_memory_not_equal(digests[0], digests[2], SHA256_BYTES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_beneath_a_folder_follows_it),
        cmocka_unit_test(a_list_that_is_cut_short_or_leaves_its_root_is_refused),
        cmocka_unit_test(an_index_is_known_by_what_it_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
