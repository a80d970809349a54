/* Both runtimes write Chrome's trace events. */
#include "engine/run/hr-profile-private.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-json-read.h"

/* Parsed, it takes ten times as much. */
#define MAX_FILE_BYTES (256 << 20)
#define KERNEL_SUFFIX "_kernel_time"

static const char *
get_text (const json_t *object, const char *key)
{
  const char *text = json_string_value (json_object_get (object, key));

  return text != NULL ? text : "";
}

/* ONNX Runtime writes its numbers as text. */
static double
get_number (const json_t *object, const char *key)
{
  const json_t *value = json_object_get (object, key);

  return json_is_string (value) ? g_ascii_strtod (json_string_value (value), NULL)
                                : json_number_value (value);
}

static HrProfileEvent
read_event (const json_t *event, const char *name, double bytes)
{
  return (HrProfileEvent){ name, get_number (event, "ts"),
                           get_number (event, "ts") + get_number (event, "dur"),
                           bytes > 0 ? (guint64) MIN (bytes, 0x1p62) : 0 };
}

/* Only the first run shows each tensor. Later ones take them from one block. */
static void
read_onnxruntime (HrProfile *self, const json_t *events)
{
  double resting = 0;

  for (gsize i = 0; i < json_array_size (events); i++)
    {
      const json_t *event = json_array_get (events, i), *args = json_object_get (event, "args");
      const char *name = get_text (event, "name");
      /* The other figure takes in what the arena adds to a request, which nothing writes to. */
      gboolean is_exact = json_object_get (args, "mem_bytes_requested_in_use") != NULL;
      const char *key = is_exact ? "mem_bytes_requested_in_use" : "mem_bytes_in_use";
      double bytes = get_number (args, key);
      HrProfileEvent read;

      if (g_str_equal (name, "model_run") && self->events->len > 0)
        return;
      if (!g_str_has_suffix (name, KERNEL_SUFFIX) || json_object_get (args, key) == NULL)
        continue;
      if (self->events->len == 0)
        resting =
            bytes - get_number (args, is_exact ? "mem_requested_in_use_delta" : "mem_in_use_delta");
      name = g_string_chunk_insert_len (self->names, name,
                                        (gssize) (strlen (name) - strlen (KERNEL_SUFFIX)));
      read = read_event (event, name, bytes - resting);
      g_array_append_val (self->events, read);
    }
}

/* Of two that start together, the outer comes first. */
static int
compare_events (gconstpointer a, gconstpointer b)
{
  const HrProfileEvent *left = a, *right = b;

  return left->start != right->start ? (left->start > right->start) - (left->start < right->start)
                                     : (left->end < right->end) - (left->end > right->end);
}

/* What is in use after each allocation or release, on the GPU if there is one. */
static GArray *
read_levels (const json_t *events)
{
  GArray *levels = g_array_new (FALSE, FALSE, sizeof (HrProfileEvent));
  double device = 0, resting = 0, first = G_MAXDOUBLE;

  for (gsize i = 0; i < json_array_size (events); i++)
    if (g_str_equal (get_text (json_array_get (events, i), "name"), "[memory]"))
      device = MAX (
          device, get_number (json_object_get (json_array_get (events, i), "args"), "Device Type"));
  for (gsize i = 0; i < json_array_size (events); i++)
    {
      const json_t *event = json_array_get (events, i), *args = json_object_get (event, "args");
      HrProfileEvent level;

      if (!g_str_equal (get_text (event, "name"), "[memory]") ||
          get_number (args, "Device Type") != device)
        continue;
      level = read_event (event, NULL, get_number (args, "Total Allocated"));
      g_array_append_val (levels, level);
      if (level.start < first)
        resting = (double) level.bytes - get_number (args, "Bytes");
      first = MIN (first, level.start);
    }
  for (guint i = 0; i < levels->len && resting > 0; i++)
    g_array_index (levels, HrProfileEvent, i).bytes -=
        (guint64) MIN (resting, (double) g_array_index (levels, HrProfileEvent, i).bytes);
  g_array_sort (levels, compare_events);
  return levels;
}

static void
read_pytorch (HrProfile *self, const json_t *events)
{
  g_autoptr (GArray) levels = read_levels (events),
                     ops = g_array_new (FALSE, FALSE, sizeof (HrProfileEvent));
  const HrProfileEvent *level = (HrProfileEvent *) levels->data;
  double busy_until = -G_MAXDOUBLE;
  guint next = 0;

  for (gsize i = 0; i < json_array_size (events) && levels->len > 0; i++)
    {
      const json_t *event = json_array_get (events, i);
      HrProfileEvent op = read_event (event, get_text (event, "name"), 0);

      if (g_str_has_prefix (op.name, "aten::"))
        g_array_append_val (ops, op);
    }
  g_array_sort (ops, compare_events);
  for (guint i = 0; i < ops->len; i++)
    {
      HrProfileEvent op = g_array_index (ops, HrProfileEvent, i);

      if (op.start < busy_until)
        continue;
      while (next < levels->len && level[next].start < op.start)
        next++;
      for (op.bytes = next > 0 ? level[next - 1].bytes : 0;
           next < levels->len && level[next].start <= op.end; next++)
        op.bytes = MAX (op.bytes, level[next].bytes);
      op.name = g_string_chunk_insert_const (self->names, op.name + strlen ("aten::"));
      busy_until = op.end;
      g_array_append_val (self->events, op);
    }
}

static gboolean
read_profile (HrProfile *self, const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = hr_json_read_start (path, MAX_FILE_BYTES + 1, error);
  g_autoptr (json_t) root = NULL;
  const json_t *events;

  if (bytes != NULL && g_bytes_get_size (bytes) > MAX_FILE_BYTES)
    return hr_fail (error, HR_ERROR_LIMIT, _ ("It is larger than %d MiB. Profile a single run."),
                    MAX_FILE_BYTES >> 20);
  if (bytes == NULL || (root = hr_json_parse (bytes, error)) == NULL)
    return FALSE;
  events = json_is_array (root) ? root : json_object_get (root, "traceEvents");
  read_onnxruntime (self, events);
  self->runtime = self->events->len > 0 ? HR_RUNTIME_ONNXRUNTIME : HR_RUNTIME_PYTORCH;
  if (self->events->len == 0)
    read_pytorch (self, events);
  return self->events->len > 0 ||
         hr_fail (error, HR_ERROR_INVALID,
                  _ ("It records no memory. Use enable_profiling in a recent ONNX Runtime, or "
                     "profile_memory=True in PyTorch’s profiler."));
}

HrProfile *
hr_profile_read (const char *path, GError **error)
{
  g_autoptr (HrProfile) self = g_atomic_rc_box_new0 (HrProfile);
  g_autofree char *name = g_filename_display_name (path);

  self->events = g_array_new (FALSE, FALSE, sizeof (HrProfileEvent));
  self->names = g_string_chunk_new (4096);
  if (read_profile (self, path, error))
    return g_steal_pointer (&self);
  g_prefix_error (error, _ ("Cannot read the profile “%s”: "), name);
  return NULL;
}

static void
profile_clear (gpointer data)
{
  g_array_unref (((HrProfile *) data)->events);
  g_string_chunk_free (((HrProfile *) data)->names);
}

HrProfile *
hr_profile_ref (HrProfile *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_profile_unref (HrProfile *self)
{
  g_atomic_rc_box_release_full (self, profile_clear);
}

HrRuntime
hr_profile_get_runtime (const HrProfile *self)
{
  return self->runtime;
}
