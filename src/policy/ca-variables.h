/* The variables that tell tools which certificate authorities to trust. */
#pragma once

#include "src/base/strv.h"

/* The files in a bundle's directory. Both hold the same certificates. */
#define CA_BUNDLE_FILE "bundle.pem"
#define CA_KEYSTORE_FILE "keystore.jks"
#define CA_KEYSTORE_PASSWORD "changeit"

/* Appends the files that the variables name in `requested`, or else in `inherited`, each once and
 * made absolute from `cwd`. Both lists are as environment_build takes them. */
void ca_variables_list_files(const struct strv *requested, char *const *inherited, const char *cwd,
                             struct strv *files);

/* Points every variable in `env` at the bundle in `directory`. */
void ca_variables_apply(const char *directory, struct strv *env);
