#include "tests/bench/race.h"

#include <string.h>

int main(int argc, char **argv)
{
    static const struct part rows[] = {
        {"socket", bench_socket},       {"cli", bench_cli},
        {"peers", bench_peers},         {"first", bench_first},
        {"rate", bench_rate},           {"large", bench_large},
        {"text", bench_text},           {"binary", bench_binary},
        {"build", bench_build},         {"connect", bench_connect},
        {"download", bench_download},   {"unchanged", bench_unchanged},
        {"edit", bench_edit},           {"save", bench_save},
        {"watches", bench_watches},     {"wide", bench_wide},
        {"host", bench_host},           {"wrapper", bench_wrapper},
        {"handshake", bench_handshake}, {"tls", bench_tls},
        {"rotation", bench_rotation},   {"modules", bench_modules},
        {"fairness", bench_fairness},   {"placeholder", bench_placeholder},
    };
    if (argc == 5 && strcmp(argv[1], "--fetch") == 0)
        return bench_fetch(argv + 2);
    if (argc == 4 && strcmp(argv[1], "--fetch-tls") == 0)
        return bench_fetch_tls(argv + 2);
    fixture_run(argc, argv, rows, COUNT_OF(rows));
    race_print_timings();
    return EXIT_SUCCESS;
}
