#include "guest/linux/learn/programs.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

/* The kernel reads no more of a script's first line. */
enum { HEAD_BYTES = 256, MAX_SEGMENTS = 32 };

static bool find_loader(int fd, const Elf64_Ehdr *header, char out[PATH_MAX])
{
    for (size_t i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (pread(fd, &segment, sizeof(segment), (off_t)(header->e_phoff + i * sizeof(segment))) != sizeof(segment))
            return false;
        ssize_t size = segment.p_type == PT_INTERP ? pread(fd, out, PATH_MAX, (off_t)segment.p_offset) : 0;
        if (size > 0)
            return memchr(out, '\0', (size_t)size);
    }
    return false;
}

bool programs_find_interpreter(const char *path, char out[PATH_MAX])
{
    union {
        char text[HEAD_BYTES + 1];
        Elf64_Ehdr elf;
    } head = { { 0 } };
    AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
    if (fd < 0 || read(fd, head.text, HEAD_BYTES) < 0)
        return false;
    const char *line = text_after(head.text, "#!");
    if (!line)
        return text_after(head.text, ELFMAG) && head.elf.e_ident[EI_CLASS] == ELFCLASS64 &&
               find_loader(fd, &head.elf, out);
    line += strspn(line, " \t");
    return text_print(out, PATH_MAX, "%.*s", (int)strcspn(line, " \t\n"), line);
}
