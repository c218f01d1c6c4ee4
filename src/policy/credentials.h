/* Recognises credentials in the names and values of settings and variables. Pure. */
#pragma once

#include "src/base/buf.h"

/* Whether a setting of this name holds a password, a token, a key or a login. */
bool credentials_name_is_secret(const char *name);

/* Appends `value` without the logins and the secret queries of its URLs. A proxy's address needs no
 * scheme, so for one `bare` takes a leading "USER:PASSWORD@" off too. False if what remains still
 * holds a credential, such as "-Dpassword=..." or a token of a well-known form. */
bool credentials_scrub(const char *value, bool bare, struct buf *out);

/* Whether a scrubbed value may still hold a login, in a spelling that has no sure end. */
bool credentials_login_remains(const char *text);

/* Whether credentials_scrub would leave the value as it is, and no login remains in it. */
bool credentials_are_absent(const char *value);
