/* A Landlock domain below the guest's, in which the guest can act.
 *
 * A domain cannot be joined, only inherited, and entering one ruleset twice makes two. So each is kept by a thread that
 * has entered it. That thread runs only while its caller waits, and the guest's code still needs no locks. */
#pragma once

struct domain;

/* Adds the ruleset, as it is now, to `parent` or for NULL to the guest's own domain. NULL with errno set. */
struct domain *domain_open(struct domain *parent, int ruleset);
/* Returns what `run` does, with its errno. */
long domain_run(struct domain *domain, long (*run)(void *argument), void *argument);
/* What was started in it or opened below it lives on. */
void domain_close(struct domain *domain);
