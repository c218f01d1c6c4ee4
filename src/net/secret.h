/* The secrets that one sandbox's proxy swaps in, as JSON, which is how they reach its process:
 *
 *   [{"name":"GH_TOKEN", "stand_in":"…", "value":"…", "hosts":["github.com:443"],
 *     "headers":["x-api-key"]}]
 *
 * `stand_in` is random and as long as `value`; both are printable ASCII. `hosts` are patterns in
 * normal form. `headers` are lower-case names that carry it besides Authorization, and may be
 * absent.
 */
#pragma once

#define SECRETS_MAX 64
#define SECRET_VALUE_MIN 8
#define SECRET_VALUE_MAX 8192
