#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"
#include "engine/plan/hr-fingerprint.h"
#include "engine/plan/hr-plan-file.h"

#include <errno.h>
#include <glib/gstdio.h>

#define MAX_FILE_BYTES (64 << 20)
#define MAX_ENTRIES 100000
#define MAX_SETTINGS 1000 /* dimensions or shapes */
#define MAX_THREADS 4096

struct _HrPlanFile
{
  HrPlan *plan;
  char *model_path;
  char *fingerprint; /* or NULL */
};

/* An object of the file, and how messages name its keys: "regions[2].". */
typedef struct
{
  json_t *object;
  const char *prefix;
  GError **error;
} Place;

/* A key whose value is null counts as absent. */
static json_t *
look_up (const Place *place, const char *key)
{
  json_t *value = json_object_get (place->object, key);

  return json_is_null (value) ? NULL : value;
}

/* @format has two %s: the key's place, and its value. */
static gboolean
refuse (const Place *place, const char *key, const json_t *value, const char *format)
{
  g_autofree char *where = g_strconcat (place->prefix, key, NULL);
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree char *shown = NULL;

  if (value == NULL)
    return hr_fail (place->error, HR_ERROR_INVALID, _("%s is missing"), where);
  hr_json_append (text, value, 0);
  shown = g_utf8_substring (text->str, 0, MIN (g_utf8_strlen (text->str, -1), 40));
  return hr_fail (place->error, HR_ERROR_INVALID, format, where, shown);
}

/* These leave their result alone if an optional key is absent. */

static gboolean
read_integer (const Place *place, const char *key, gboolean required, gint64 least, gint64 most,
              gint64 *number)
{
  json_t *value = look_up (place, key);

  if (value == NULL && !required)
    return TRUE;
  if (!hr_json_get_integer (value, number))
    return refuse (place, key, value, _("%s must be a whole number, not %s"));
  if (*number < least)
    return refuse (place, key, value,
                   least == 1 ? _("%s must be at least 1, not %s") : _("%s is too small: %s"));
  return *number <= most || refuse (place, key, value, _("%s is too large: %s"));
}

static gboolean
read_text (const Place *place, const char *key, gboolean required, const char **text)
{
  json_t *value = look_up (place, key);

  if (value == NULL && !required)
    return TRUE;
  *text = json_string_value (value);
  return *text != NULL || refuse (place, key, value, _("%s must be text in quotes, not %s"));
}

static gboolean
read_flag (const Place *place, const char *key, gboolean *flag)
{
  json_t *value = look_up (place, key);

  *flag = json_is_true (value);
  return value == NULL || json_is_boolean (value) ||
         refuse (place, key, value, _("%s must be true or false, not %s"));
}

static gboolean
read_object (const Place *place, const char *key, json_t **object)
{
  *object = look_up (place, key);
  if (json_object_size (*object) > MAX_SETTINGS)
    return refuse (place, key, *object, _("%s has too many entries: %s"));
  return *object == NULL || json_is_object (*object) ||
         refuse (place, key, *object, _("%s must be an object in braces, not %s"));
}

static gboolean
read_list (const Place *place, const char *key, gboolean required, json_t **list)
{
  *list = look_up (place, key);
  if (json_array_size (*list) > MAX_ENTRIES)
    return refuse (place, key, *list, _("%s has too many entries: %s"));
  return (*list == NULL && !required) || json_is_array (*list) ||
         refuse (place, key, *list, _("%s must be a list in brackets, not %s"));
}

static gboolean
read_names (const Place *root, const char *key, GPtrArray *names)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  json_t *list;

  if (!read_list (root, key, FALSE, &list))
    return FALSE;
  for (gsize i = 0; i < json_array_size (list); i++)
    {
      const char *name = json_string_value (json_array_get (list, i));
      g_autofree char *where = g_strdup_printf ("%s[%zu]", key, i);

      if (name == NULL)
        return refuse (root, where, json_array_get (list, i),
                       _("%s must be text in quotes, not %s"));
      if (g_hash_table_add (seen, (gpointer) name))
        g_ptr_array_add (names, g_strdup (name));
    }
  return TRUE;
}

static gboolean
read_sizes (const Place *root, HrPlan *plan)
{
  Place dims = { NULL, "dims.", root->error }, shapes = { NULL, "shapes.", root->error };
  const char *name;
  json_t *value;

  if (!read_object (root, "dims", &dims.object) || !read_object (root, "shapes", &shapes.object))
    return FALSE;
  json_object_foreach (dims.object, name, value)
  {
    gint64 size = 0;

    if (!read_integer (&dims, name, TRUE, 0, HR_MAX_ELEMENTS, &size))
      return FALSE;
    hr_plan_set_dim (plan, name, size);
  }
  json_object_foreach (shapes.object, name, value)
  {
    HrShape shape;

    if (!hr_json_get_shape (value, &shape))
      return refuse (&shapes, name, value,
                     _("%s must be a list of sizes such as [1, 3, 224, 224], not %s"));
    hr_plan_set_shape (plan, name, &shape);
  }
  return TRUE;
}

static gboolean
read_region (const Place *place, HrPlan *plan)
{
  HrRegion region = { 0 };
  gint64 axis = 0, lanes = 0;

  if (!read_text (place, "from", TRUE, (const char **) &region.from) ||
      !read_text (place, "to", TRUE, (const char **) &region.to) ||
      !read_integer (place, "axis", TRUE, -HR_MAX_RANK, HR_MAX_RANK - 1, &axis) ||
      !read_integer (place, "size", TRUE, 1, HR_MAX_ELEMENTS, &region.size) ||
      !read_integer (place, "lanes", FALSE, 1, MAX_THREADS, &lanes) ||
      !read_flag (place, "accumulate", &region.accumulate) ||
      !read_flag (place, "disabled", &region.disabled) ||
      !read_flag (place, "pinned", &region.pinned))
    return FALSE;
  region.axis = (int) axis;
  region.lanes = (guint) lanes;
  hr_plan_add_region (plan, &region);
  return TRUE;
}

static gboolean
read_recompute (const Place *place, HrPlan *plan)
{
  HrRecompute range = { 0 };

  if (!read_text (place, "from", TRUE, (const char **) &range.from) ||
      !read_text (place, "to", TRUE, (const char **) &range.to) ||
      !read_flag (place, "pinned", &range.pinned))
    return FALSE;
  hr_plan_add_recompute (plan, &range);
  return TRUE;
}

static gboolean
read_objects (const Place *root, const char *key, gboolean required,
              gboolean (*read) (const Place *, HrPlan *), HrPlan *plan)
{
  json_t *list;

  if (!read_list (root, key, required, &list))
    return FALSE;
  for (gsize i = 0; i < json_array_size (list); i++)
    {
      g_autofree char *where = g_strdup_printf ("%s[%zu]", key, i);
      g_autofree char *prefix = g_strconcat (root->prefix, where, ".", NULL);
      Place place = { json_array_get (list, i), prefix, root->error };

      if (!json_is_object (place.object))
        return refuse (root, where, place.object, _("%s must be an object in braces, not %s"));
      if (!read (&place, plan))
        return FALSE;
    }
  return TRUE;
}

/* @choices end with NULL, and start with the default. */
static gboolean
read_choice (const Place *place, const char *key, const char *const *choices, guint *choice)
{
  const char *text = choices[0];

  if (!read_text (place, key, FALSE, &text))
    return FALSE;
  for (*choice = 0; choices[*choice] != NULL; ++*choice)
    if (g_str_equal (text, choices[*choice]))
      return TRUE;
  return refuse (place, key, look_up (place, key), _("%s cannot be %s"));
}

static gboolean
read_training (const Place *root, HrPlan *plan)
{
  Place place = { NULL, "training.", root->error };
  guint loss, optimiser;

  if (!read_object (root, "training", &place.object) ||
      !read_choice (&place, "loss", hr_loss_names, &loss) ||
      !read_choice (&place, "optimiser", hr_optimiser_names, &optimiser) ||
      !read_names (&place, "frozen", plan->training.frozen) ||
      !read_names (&place, "probes", plan->training.probes) ||
      !read_objects (root, "recompute", FALSE, read_recompute, plan))
    return FALSE;
  plan->training.enabled = place.object != NULL;
  plan->training.loss = loss;
  plan->training.optimiser = optimiser;
  return plan->training.enabled || plan->recomputed->len == 0 ||
         hr_fail (root->error, HR_ERROR_INVALID,
                  _("it has “recompute”, which means nothing without “training”"));
}

static gboolean
read_mesh (const Place *place, gboolean required, HrShape *mesh)
{
  json_t *value = look_up (place, "mesh");

  return (value == NULL && !required) ||
         (hr_json_get_shape (value, mesh) && hr_mesh_is_valid (mesh)) ||
         refuse (place, "mesh", value, _("%s must be a list of sizes such as [2, 2], not %s"));
}

/* Appends a list of numbers that fit @least and @most. */
static gboolean
get_numbers (const json_t *list, gint64 least, gint64 most, GArray *numbers)
{
  for (gsize i = 0; i < json_array_size (list); i++)
    {
      gint64 number;

      if (!hr_json_get_integer (json_array_get (list, i), &number) || number < least ||
          number > most)
        return FALSE;
      g_array_append_val (numbers, number);
    }
  return json_is_array (list);
}

static gboolean
read_mapping (const Place *place, HrShardPin *pin)
{
  g_autoptr (GArray) axes = g_array_new (FALSE, FALSE, sizeof (gint64));
  json_t *mapping = look_up (place, "mapping"), *sizes = look_up (place, "sizes");
  gboolean fits =
      sizes == NULL || (mapping != NULL && json_array_size (sizes) == json_array_size (mapping));

  if (mapping != NULL &&
      (!get_numbers (mapping, G_MININT, G_MAXINT, axes) || axes->len > HR_MAX_RANK))
    return refuse (place, "mapping", mapping,
                   _("%s must be a list of mesh axes such as [0, -1], not %s"));
  pin->mapping.rank = mapping != NULL ? (int) axes->len : -1;
  for (guint axis = 0; fits && axis < axes->len; axis++)
    {
      json_t *shards = json_array_get (sizes, axis);

      pin->mapping.dims[axis] = g_array_index (axes, gint64, axis);
      if (shards == NULL || json_is_null (shards))
        continue;
      pin->sizes[axis] = g_array_new (FALSE, FALSE, sizeof (gint64));
      fits = get_numbers (shards, 0, HR_MAX_ELEMENTS, pin->sizes[axis]);
    }
  return fits ||
         refuse (place, "sizes", sizes,
                 _("%s must have null or a list of sizes for each axis of the mapping, not %s"));
}

static gboolean
read_pin (const Place *place, HrPlan *plan)
{
  g_auto (HrShardPin) pin = HR_SHARD_PIN_INIT;
  const char *tensor = NULL, *op = NULL;
  gint64 placement = -1;

  if (!read_text (place, "tensor", TRUE, &tensor) || !read_text (place, "op", FALSE, &op) ||
      !read_mapping (place, &pin) || !read_mesh (place, FALSE, &pin.mesh) ||
      !read_integer (place, "placement", FALSE, 0, HR_MAX_DEVICES - 1, &placement))
    return FALSE;
  pin.tensor = g_strdup (tensor);
  pin.op = g_strdup (op);
  pin.placement = (int) placement;
  hr_shard_plan_set_pin (&plan->sharding, &pin);
  return TRUE;
}

static gboolean
read_sharding (const Place *root, HrPlan *plan)
{
  Place place = { NULL, "sharding.", root->error };

  return read_object (root, "sharding", &place.object) &&
         (json_object_size (place.object) == 0 ||
          (read_mesh (&place, TRUE, &plan->sharding.mesh) &&
           read_flag (&place, "only_pinned", &plan->sharding.only_pinned) &&
           read_objects (&place, "pins", FALSE, read_pin, plan)));
}

static gboolean
check_version (const Place *root)
{

  const char *format = NULL;
  gint64 version = 0;

  if (!json_is_object (root->object) ||
      (look_up (root, "version") == NULL && look_up (root, "regions") == NULL))
    return hr_fail (root->error, HR_ERROR_INVALID,
                    _("it is JSON, but not a plan: it has no “version” and no “regions”"));
  if (!read_text (root, "format", FALSE, &format))
    return FALSE;
  if (format != NULL && !g_str_equal (format, HR_PLAN_FORMAT))
    return refuse (root, "format", look_up (root, "format"), _("it is not a plan: its %s is %s"));
  if (!read_integer (root, "version", TRUE, 1, G_MAXINT, &version))
    return FALSE;
  if (version > HR_PLAN_VERSION)
    return hr_fail (
        root->error, HR_ERROR_UNSUPPORTED,
        _("it has format version %d, and this Headroom reads up to version %d; update Headroom"),
           (int) version, HR_PLAN_VERSION);
  return TRUE;
}

static gboolean
read_root (HrPlanFile *self, const Place *root, const char *folder)
{
  Place model = { NULL, "model.", root->error };
  const char *device = NULL, *path = NULL, *fingerprint = NULL;
  gint64 threads = 0, budget = 0;

  if (!check_version (root) || !read_object (root, "model", &model.object) ||
      !read_text (&model, "path", FALSE, &path) ||
      !read_text (&model, "fingerprint", FALSE, &fingerprint) || !read_sizes (root, self->plan) ||
      !read_names (root, "outputs", self->plan->outputs) ||
      !read_objects (root, "regions", TRUE, read_region, self->plan) ||
      !read_training (root, self->plan) || !read_sharding (root, self->plan) ||
      !read_names (root, "rebuilt", self->plan->rebuilt) ||
      !read_text (root, "device", FALSE, &device) ||
      !read_integer (root, "threads", FALSE, 0, MAX_THREADS, &threads) ||
      !read_integer (root, "budget_bytes", FALSE, 0, G_MAXINT64, &budget))
    return FALSE;
  self->plan->device = g_strcmp0 (device, "cpu") != 0 ? g_strdup (device) : NULL;
  self->plan->threads = (guint) threads;
  self->plan->budget = (guint64) budget;
  self->fingerprint = g_strdup (fingerprint);
  if (path != NULL)
    {
      /* The path was made between real folders, so ".." must not climb out of a link. */
      g_autofree char *real = realpath (folder, NULL);
      g_autofree char *base = g_canonicalize_filename (real != NULL ? real : folder, NULL);

      self->model_path = g_canonicalize_filename (path, base);
    }
  return TRUE;
}

/* NULL for UTF-8. JSON starts with ASCII, so UTF-16 shows even without its mark. */
static const char *
detect_utf16 (const guint8 *data, gsize size)
{
  if (size >= 2 && ((data[0] == 0xff && data[1] == 0xfe) || (data[0] != 0 && data[1] == 0)))
    return "UTF-16LE";
  if (size >= 2 && ((data[0] == 0xfe && data[1] == 0xff) || (data[0] == 0 && data[1] != 0)))
    return "UTF-16BE";
  return NULL;
}

static json_t *
parse (GBytes *bytes, GError **error)
{
  gsize size, converted_size = 0;
  const char *text = g_bytes_get_data (bytes, &size);
  const char *encoding = detect_utf16 ((const guint8 *) text, size);
  g_autofree char *converted = NULL;
  json_error_t problem;
  json_t *root;

  if (size == 0)
    {
      hr_fail (error, HR_ERROR_INVALID, _("the file is empty"));
      return NULL;
    }
  if (encoding != NULL)
    converted = g_convert (text, (gssize) size, "UTF-8", encoding, NULL, &converted_size, NULL);
  if (converted != NULL)
    {
      text = converted;
      size = converted_size;
    }
  for (; size >= 3 && memcmp (text, "\xef\xbb\xbf", 3) == 0; size -= 3)
    text += 3;
  root = json_loadb (text, size, JSON_REJECT_DUPLICATES, &problem);
  if (root == NULL)
    {
      g_autofree char *reason = g_utf8_make_valid (problem.text, -1);

      hr_fail (error, HR_ERROR_INVALID,
               _("line %d, column %d is not valid JSON: %s"), problem.line, problem.column,
                  reason);
    }
  return root;
}

HrPlanFile *
hr_plan_file_read_bytes (GBytes *bytes, const char *folder, GError **error)
{
  g_autoptr (json_t) root = parse (bytes, error);
  g_autoptr (HrPlanFile) self = g_new0 (HrPlanFile, 1);

  self->plan = hr_plan_new ();
  if (root == NULL || !read_root (self, &(Place){ root, "", error }, folder))
    return NULL;
  return g_steal_pointer (&self);
}

/* Reads at most @limit bytes. */
static GBytes *
read_start (const char *path, gsize limit, GError **error)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  FILE *file = g_fopen (path, "rbe");
  int failure = file == NULL ? errno : 0;

  while (failure == 0 && bytes->len < limit && !feof (file))
    {
      guint8 block[4096];

      g_byte_array_append (bytes, block, (guint) fread (block, 1, sizeof block, file));
      failure = ferror (file) ? errno : 0;
    }
  if (file != NULL)
    fclose (file);
  if (failure == 0)
    return g_byte_array_free_to_bytes (g_steal_pointer (&bytes));
  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (failure), g_strerror (failure));
  return NULL;
}

gboolean
hr_plan_file_sniff (const char *path)
{
  g_autoptr (GBytes) bytes =
      g_file_test (path, G_FILE_TEST_IS_REGULAR) ? read_start (path, 1, NULL) : NULL;
  gsize size = 0;
  const guint8 *data = bytes != NULL ? g_bytes_get_data (bytes, &size) : NULL;

  for (gsize i = 0; i < size; i++)
    /* Byte-order marks, and the zeroes of UTF-16, are skipped with the spaces. */
    if (data[i] != 0 && data[i] < 0xbb && !g_ascii_isspace (data[i]))
      return data[i] == '{';
  return FALSE;
}

HrPlanFile *
hr_plan_file_read (const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = read_start (path, MAX_FILE_BYTES, error);
  g_autofree char *real = realpath (path, NULL);
  g_autofree char *folder = g_path_get_dirname (real != NULL ? real : path);
  g_autofree char *name = g_filename_display_name (path);
  HrPlanFile *self = NULL;

  if (bytes != NULL && g_bytes_get_size (bytes) >= MAX_FILE_BYTES)
    hr_fail (error, HR_ERROR_LIMIT, _("it is far too large to be a plan"));
  else if (bytes != NULL)
    self = hr_plan_file_read_bytes (bytes, folder, error);
  if (self == NULL)
    g_prefix_error (error, _("Cannot read the plan “%s”: "), name);
  return self;
}

void
hr_plan_file_free (HrPlanFile *self)
{
  hr_plan_free (self->plan);
  g_free (self->model_path);
  g_free (self->fingerprint);
  g_free (self);
}

const HrPlan *
hr_plan_file_get_plan (const HrPlanFile *self)
{
  return self->plan;
}

const char *
hr_plan_file_get_model_path (const HrPlanFile *self)
{
  return self->model_path;
}

gboolean
hr_plan_file_check_model (const HrPlanFile *self, const HrModel *model, GError **error)
{
  if (self->fingerprint == NULL || hr_fingerprint_check (self->fingerprint, model, error))
    return TRUE;
  g_prefix_error_literal (error, _("The plan was made for another model: "));
  return FALSE;
}

HrPlan *
hr_plan_load (const char *path, const HrModel *model, GError **error)
{
  g_autoptr (HrPlanFile) file = hr_plan_file_read (path, error);

  return file != NULL && hr_plan_file_check_model (file, model, error) ? hr_plan_dup (file->plan)
                                                                       : NULL;
}
