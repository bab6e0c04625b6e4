#include "os/linux/executable.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel reads this much of a script, and follows fewer interpreters than this. */
enum { HEAD_BYTES = 256, MAX_DEPTH = 8, MAX_SEGMENTS = 128 };

bool executable_parse_shebang(struct cursor head, struct shebang *shebang)
{
    if (cursor_u16(&head) != ('#' << 8 | '!'))
        return false;
    char line[sizeof(shebang->interpreter)] = { 0 };
    memcpy(line, head.at, head.left < sizeof(line) ? head.left : sizeof(line) - 1);
    line[strcspn(line, "\n")] = '\0';

    char *rest;
    const char *word = strtok_r(line, " \t", &rest);
    *shebang = (struct shebang){ 0 };
    if (!word || !text_print(shebang->interpreter, sizeof(shebang->interpreter), "%s", word))
        return false;
    if (!text_equal(path_name(word), "env"))
        return true;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (word[0] == '-' || strchr(word, '=')));
    return !word || text_print(shebang->program, sizeof(shebang->program), "%s", word);
}

static bool read_exactly(int fd, void *out, size_t size, uint64_t offset)
{
    return offset < INT32_MAX && pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* Only 64-bit files: the system call filter lets no others run. */
static bool read_elf_loader(int fd, char out[PATH_MAX])
{
    Elf64_Ehdr header;
    if (!read_exactly(fd, &header, sizeof(header), 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum && i < MAX_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (!read_exactly(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)))
            return false;
        if (segment.p_type == PT_INTERP)
            return segment.p_filesz > 1 && segment.p_filesz <= PATH_MAX &&
                   read_exactly(fd, out, segment.p_filesz, segment.p_offset) && out[segment.p_filesz - 1] == '\0';
    }
    return false;
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool look_up(const char *command, const char *search_path, char out[PATH_MAX])
{
    if (strchr(command, '/'))
        return text_print(out, PATH_MAX, "%s", command) && is_program(out);
    for (const char *at = search_path; at && *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (text_print(out, PATH_MAX, "%.*s/%s", (int)strcspn(at, ":"), at, command) && is_program(out))
            return true;
    return false;
}

static bool add_command(const char *command, const char *search_path, unsigned depth, struct strings *files);

/* A loader that is missing is left for execve to complain of, as it would outside. */
static void add_loaders(const char *path, const char *search_path, unsigned depth, struct strings *files)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char head[HEAD_BYTES];
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
    if (size < 0 || depth == MAX_DEPTH)
        return;
    struct shebang shebang;
    char loader[PATH_MAX];
    if (executable_parse_shebang(cursor_over(head, (size_t)size), &shebang)) {
        add_command(shebang.interpreter, ".", depth + 1, files);
        if (shebang.program[0])
            add_command(shebang.program, search_path, depth + 1, files);
    } else if (read_elf_loader(fd, loader)) {
        add_command(loader, ".", depth + 1, files);
    }
}

static bool add_command(const char *command, const char *search_path, unsigned depth, struct strings *files)
{
    char path[PATH_MAX];
    if (!look_up(command, search_path, path))
        return false;
    if (!strings_contain(files, path)) {
        strings_add(files, path);
        add_loaders(path, search_path, depth, files);
    }
    return true;
}

bool executable_collect(const char *command, const char *search_path, struct strings *files)
{
    struct stat status;
    if (!strchr(command, '/') || stat(command, &status) < 0 || !S_ISDIR(status.st_mode))
        return add_command(command, search_path, 0, files);
    strings_add(files, command);
    add_loaders("/bin/sh", search_path, 0, files);
    return true;
}
