/* The tree reader against streams that no honest guest would send. */
#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#undef fail
#include <cmocka.h>

static char scratch[64];
static int top;
static struct buffer stream;
static cordon_error error;

static int set_up(void **unused)
{
    (void)unused;
    strcpy(scratch, "/tmp/cordon-tree-XXXXXX");
    top = mkdtemp(scratch) ? open_folder(AT_FDCWD, scratch) : -1;
    return top < 0 ? -1 : mkdirat(top, "outside", 0700);
}

static int tear_down(void **unused)
{
    (void)unused;
    buffer_free(&stream);
    close_fd(&top);
    return remove_tree(AT_FDCWD, scratch);
}

static void put(uint16_t type, const char *text)
{
    struct message message = { .type = type, .body = cursor_over(text, strlen(text)) };
    assert_int_equal(message_encode(&message, NULL, &stream, NULL), 0);
}

static void put_entry(enum file_kind kind, const char *name, const char *target)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    file_info_put(&body, &(struct file_info){ name, target, kind, .mode = 06755 });
    assert_int_equal(message_encode(&(struct message){ .type = FILES_INFO }, &body, &stream, NULL), 0);
}

static void put_file(const char *name, const char *contents)
{
    put_entry(FILE_REGULAR, name, "");
    put(FILES_DATA, contents);
    put(FILES_LEAVE, "");
}

static int receive(size_t size, const struct tree_options *options)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends), 0);
    AUTO_FILES_LINK link = { .socket = ends[0] };
    assert_int_equal(write_all(ends[1], stream.data, size), 0);
    close(ends[1]);
    return tree_receive(&link, top, "to", "to", options, &error);
}

static size_t count_in(const char *path)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(top, path);
    size_t count = 0;
    assert_non_null(listing);
    while (listing && listing_next(listing))
        count++;
    return count;
}

static void assert_contained(void)
{
    assert_int_equal(count_in("outside"), 0);
    assert_int_equal(count_in("."), faccessat(top, "to", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ? 2 : 1);
}

static void put_sample(void)
{
    put_entry(FILE_FOLDER, "../outside", "");
    put_entry(FILE_LINK, "link", "../outside");
    put_entry(FILE_OTHER, "fifo", "");
    put_entry(FILE_FOLDER, "folder", "");
    put_file("file", "new");
    put(FILES_LEAVE, "");
    put(FILES_LEAVE, "");
    put(FILES_DONE, "");
}

static void the_top_takes_the_readers_name_and_nothing_is_setuid(void **unused)
{
    (void)unused;
    struct stat status;
    put_sample();
    assert_int_equal(receive(stream.size, NULL), 1);
    assert_int_equal(fstatat(top, "to/folder/file", &status, 0), 0);
    assert_int_equal(status.st_mode, S_IFREG | 0755);
    assert_contained();
}

static void a_name_that_is_a_path_is_refused(void **unused)
{
    (void)unused;
    static const char *const names[] = { "..", ".", "", "../outside/x", "link/x", "/" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer_free(&stream);
        put_entry(FILE_FOLDER, "top", "");
        put_entry(FILE_LINK, "link", "../outside");
        put_file(names[i], "text");
        assert_int_equal(receive(stream.size, NULL), -CORDON_ERROR_PROTOCOL);
        assert_contained();
    }
}

static void a_link_sent_earlier_is_not_followed(void **unused)
{
    (void)unused;
    put_entry(FILE_FOLDER, "top", "");
    put_entry(FILE_LINK, "a", "../outside/x");
    put_file("a", "text");
    put_entry(FILE_LINK, "b", "../outside");
    put_entry(FILE_FOLDER, "b", "");
    put_file("x", "text");
    assert_int_equal(receive(stream.size, NULL), -CORDON_ERROR_CONFLICT);
    assert_contained();
}

static void nothing_follows_the_top(void **unused)
{
    (void)unused;
    put_file("top", "text");
    size_t after_top = stream.size;
    put_file("second", "text");
    assert_int_equal(receive(stream.size, NULL), -CORDON_ERROR_PROTOCOL);
    stream.size = after_top;
    put(FILES_LEAVE, "");
    assert_int_equal(receive(stream.size, NULL), -CORDON_ERROR_PROTOCOL);
    assert_contained();
}

static void depth_size_and_count_are_limited(void **unused)
{
    (void)unused;
    put_sample();
    assert_int_equal(receive(stream.size, &(struct tree_options){ .max_bytes = 2 }), -CORDON_ERROR_LIMIT);
    assert_int_equal(receive(stream.size, &(struct tree_options){ .max_entries = 4 }), -CORDON_ERROR_LIMIT);
    assert_int_equal(receive(stream.size, &(struct tree_options){ .max_bytes = 3, .max_entries = 5 }), 1);
    buffer_free(&stream);
    for (int i = 0; i <= TREE_MAX_DEPTH; i++)
        put_entry(FILE_FOLDER, "d", "");
    assert_int_equal(receive(stream.size, NULL), -CORDON_ERROR_LIMIT);
}

static void a_stream_cut_anywhere_leaves_the_old_file_or_the_new(void **unused)
{
    (void)unused;
    put_entry(FILE_REGULAR, "top", "");
    put(FILES_DATA, "new ");
    put(FILES_DATA, "text");
    put(FILES_LEAVE, "");
    size_t whole = stream.size;
    put(FILES_DONE, "");
    assert_int_equal(file_replace(top, "to", "old", 3, 0600), 0);
    for (size_t size = 0; size < stream.size; size++) {
        char text[16];
        assert_int_equal(receive(size, NULL), -CORDON_ERROR_GONE);
        assert_int_equal(file_read_line(top, "to", text, sizeof(text)), 0);
        assert_string_equal(text, size < whole ? "old" : "new text");
        assert_contained();
    }
}

static void no_changed_byte_lets_a_stream_out(void **unused)
{
    (void)unused;
    static const char values[] = { 0, 1, 2, 3, '.', '/', -1 };
    put_sample();
    for (size_t i = 0; i < stream.size; i++) {
        char original = stream.data[i];
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            stream.data[i] = values[j];
            receive(stream.size, NULL);
            assert_contained();
            assert_int_equal(remove_tree(top, "to"), 0);
        }
        stream.data[i] = original;
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_top_takes_the_readers_name_and_nothing_is_setuid),
        TEST(a_name_that_is_a_path_is_refused),
        TEST(a_link_sent_earlier_is_not_followed),
        TEST(nothing_follows_the_top),
        TEST(depth_size_and_count_are_limited),
        TEST(a_stream_cut_anywhere_leaves_the_old_file_or_the_new),
        TEST(no_changed_byte_lets_a_stream_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
