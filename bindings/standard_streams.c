/* The system's archives of Jansson and GMP are compiled for programs, and so expect `stdin` and `stderr` to be in their
 * own image, which in a shared library they are not. The linker's --wrap sends them to these copies. */
#include <stdio.h>

extern FILE *real_stdin __asm__("__real_stdin");
extern FILE *real_stderr __asm__("__real_stderr");

FILE *own_stdin __asm__("__wrap_stdin");
FILE *own_stderr __asm__("__wrap_stderr");

__attribute__((constructor)) static void copy_standard_streams(void)
{
    own_stdin = real_stdin;
    own_stderr = real_stderr;
}
