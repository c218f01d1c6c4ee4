/* Reads a kept job's output from the daemon. */
#include "client/ctl/kept.h"

#include "client/lib/failure.h"
#include "src/base/base64.h"

json_t *kept_read(struct sbx_client *client, json_t *params, struct buf *data,
                  struct sbx_error *error)
{
    AUTO_JSON json_t *piece = ctl_call(client, "output", params, error);
    json_decref(params);
    if (!piece)
        return NULL;
    const size_t length = json_string_length(json_object_get(piece, "data"));
    if (json_object_get(piece, "encoding"))
        data->failed |= !base64_decode(data, ctl_text(piece, "data"), length);
    else
        buf_append(data, ctl_text(piece, "data"), length);
    return !data->failed || failure_no_memory(error) ? json_incref(piece) : NULL;
}

void kept_sample(struct sbx_client *client, const char *job, enum stream stream,
                 struct capture *capture)
{
    const json_int_t half = (json_int_t)capture->limit / 2;
    AUTO_BUF struct buf data = {0};
    json_int_t offset = 0;
    for (int part = 0; part < 2; part++) {
        struct sbx_error error;
        AUTO_JSON json_t *piece = kept_read(client,
                                            json_pack("{s:s, s:s, s:I, s:I}", "job", job, "stream",
                                                      stream == STREAM_STDOUT ? "stdout" : "stderr",
                                                      "offset", offset, "limit", half),
                                            &data, &error);
        const json_int_t next = json_integer_value(json_object_get(piece, "next"));
        const json_int_t tail = json_integer_value(json_object_get(piece, "size")) - half;
        offset = next > tail ? next : tail;
    }
    capture_add(capture, buf_text(&data), data.length);
}
