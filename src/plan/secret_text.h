/* Tells whether a setting that is usually harmless has had a secret written into it. This goes by appearance, and so is
 * the second check: the first is a list of the settings that may pass at all. */
#pragma once

#include <stdbool.h>

/* A URL with a password, or with a long random user name. */
bool secret_text_has_url_password(const char *text);
/* Any user in an HTTP URL, or a URL's query with a name like "token" or "signature". */
bool secret_text_has_url_credential(const char *text);
/* Such a password, any user in an HTTP URL, a value given to a name like "token", or a long random word. */
bool secret_text_is_suspect(const char *text);
