/* Fuzz targets. Each takes any bytes, runs nothing that it parses, and aborts when an invariant does not hold. One
 * program holds them all, with libFuzzer's main or with replay.c's. */
#pragma once

#include "base/buffer.h"
#include "base/scope.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);

/* The home directory, which is empty at the start and removed at the end. */
const char *fuzz_scratch(void);
/* The rest of the input as an allocated string. */
char *fuzz_text(struct cursor input);
/* An allocated copy with nothing after it, so that a sanitizer sees a read past its end. */
void *fuzz_exact_copy(const void *bytes, size_t size);
bool fuzz_same(const struct buffer *a, const struct buffer *b);
/* A failure has a known code and says something. */
void fuzz_check_error(const cordon_error *error);
/* Changes when a descriptor is left open. */
uint64_t fuzz_open_descriptors(void);

void fuzz_answer(struct cursor input);
void fuzz_bodies(struct cursor input);
void fuzz_broker(struct cursor input);
void fuzz_channel(struct cursor input);
void fuzz_compose(struct cursor input);
void fuzz_documents(struct cursor input);
void fuzz_envd(struct cursor input);
void fuzz_git(struct cursor input);
void fuzz_guard(struct cursor input);
void fuzz_learn(struct cursor input);
void fuzz_mcp(struct cursor input);
void fuzz_network(struct cursor input);
void fuzz_policy(struct cursor input);
void fuzz_proxy(struct cursor input);
void fuzz_receipt(struct cursor input);
void fuzz_registries(struct cursor input);
void fuzz_rewriter(struct cursor input);
void fuzz_ssh(struct cursor input);
void fuzz_terminal(struct cursor input);
void fuzz_tree(struct cursor input);
void fuzz_tunnel(struct cursor input);

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
