#include "engine/base/hr-error.h"
#include "engine/base/hr-json-read.h"
#include "engine/plan/hr-fingerprint.h"
#include "engine/plan/hr-plan-file.h"

#define MAX_FILE_BYTES (64 << 20)
#define MAX_THREADS 4096

struct _HrPlanFile
{
  HrPlan *plan;
  char *model_path;
  char *fingerprint; /* or NULL */
  gboolean has_stable_parts;
};

static gboolean
read_sizes (const HrJsonPlace *root, HrPlan *plan)
{
  g_auto (HrJsonPlace) dims = hr_json_place_enter (root, "dims");
  g_auto (HrJsonPlace) shapes = hr_json_place_enter (root, "shapes");
  const char *name;
  json_t *value;

  if (!hr_json_read_object (root, "dims", &dims.object) ||
      !hr_json_read_object (root, "shapes", &shapes.object))
    return FALSE;
  json_object_foreach (dims.object, name, value)
  {
    gint64 size = 0;

    if (!hr_json_read_integer (&dims, name, TRUE, 0, HR_MAX_ELEMENTS, &size))
      return FALSE;
    hr_plan_set_dim (plan, name, size);
  }
  json_object_foreach (shapes.object, name, value)
  {
    HrShape shape;

    if (!hr_json_get_shape (value, &shape))
      return hr_json_refuse (&shapes, name, value,
                             _ ("%s must be a list of sizes such as [1, 3, 224, 224], not %s"));
    hr_plan_set_shape (plan, name, &shape);
  }
  return TRUE;
}

static gboolean
read_region (const HrJsonPlace *place, gpointer plan)
{
  HrRegion region = { 0 };
  gint64 axis = 0, lanes = 0;

  if (!hr_json_read_text (place, "from", TRUE, (const char **) &region.from) ||
      !hr_json_read_text (place, "to", TRUE, (const char **) &region.to) ||
      !hr_json_read_integer (place, "axis", TRUE, -HR_MAX_RANK, HR_MAX_RANK - 1, &axis) ||
      !hr_json_read_integer (place, "size", TRUE, 1, HR_MAX_ELEMENTS, &region.size) ||
      !hr_json_read_integer (place, "lanes", FALSE, 1, MAX_THREADS, &lanes) ||
      !hr_json_read_flag (place, "accumulate", &region.accumulate) ||
      !hr_json_read_flag (place, "carry", &region.carries) ||
      !hr_json_read_flag (place, "disabled", &region.disabled) ||
      !hr_json_read_flag (place, "pinned", &region.pinned))
    return FALSE;
  region.axis = (int) axis;
  region.lanes = (guint) lanes;
  hr_plan_add_region (plan, &region);
  return TRUE;
}

static gboolean
read_recompute (const HrJsonPlace *place, gpointer plan)
{
  HrRecompute range = { 0 };

  if (!hr_json_read_text (place, "from", TRUE, (const char **) &range.from) ||
      !hr_json_read_text (place, "to", TRUE, (const char **) &range.to) ||
      !hr_json_read_flag (place, "pinned", &range.pinned))
    return FALSE;
  hr_plan_add_recompute (plan, &range);
  return TRUE;
}

static gboolean
read_training (const HrJsonPlace *root, HrPlan *plan)
{
  g_auto (HrJsonPlace) place = hr_json_place_enter (root, "training");
  guint loss, optimiser;

  if (!hr_json_read_object (root, "training", &place.object) ||
      !hr_json_read_choice (&place, "loss", hr_loss_names, &loss) ||
      !hr_json_read_choice (&place, "optimiser", hr_optimiser_names, &optimiser) ||
      !hr_json_read_names (&place, "frozen", plan->training.frozen) ||
      !hr_json_read_names (&place, "only", plan->training.only) ||
      !hr_json_read_names (&place, "probes", plan->training.probes) ||
      !hr_json_read_objects (root, "recompute", FALSE, read_recompute, plan))
    return FALSE;
  plan->training.enabled = place.object != NULL;
  plan->training.loss = loss;
  plan->training.optimiser = optimiser;
  return plan->training.enabled || plan->recomputed->len == 0 ||
         hr_fail (root->error, HR_ERROR_INVALID,
                  _ ("it has “recompute”, which means nothing without “training”"));
}

static gboolean
read_mesh (const HrJsonPlace *place, gboolean required, HrShape *mesh)
{
  json_t *value = hr_json_look_up (place, "mesh");

  return (value == NULL && !required) ||
         (hr_json_get_shape (value, mesh) && hr_mesh_is_valid (mesh)) ||
         hr_json_refuse (place, "mesh", value,
                         _ ("%s must be a list of sizes such as [2, 2], not %s"));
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
read_mapping (const HrJsonPlace *place, HrShardPin *pin)
{
  g_autoptr (GArray) axes = g_array_new (FALSE, FALSE, sizeof (gint64));
  json_t *mapping = hr_json_look_up (place, "mapping"), *sizes = hr_json_look_up (place, "sizes");
  gboolean fits =
      sizes == NULL || (mapping != NULL && json_array_size (sizes) == json_array_size (mapping));

  if (mapping != NULL &&
      (!get_numbers (mapping, G_MININT, G_MAXINT, axes) || axes->len > HR_MAX_RANK))
    return hr_json_refuse (place, "mapping", mapping,
                           _ ("%s must be a list of mesh axes such as [0, -1], not %s"));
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
         hr_json_refuse (
             place, "sizes", sizes,
             _ ("%s must have null or a list of sizes for each axis of the mapping, not %s"));
}

static gboolean
read_pin (const HrJsonPlace *place, gpointer plan)
{
  g_auto (HrShardPin) pin = HR_SHARD_PIN_INIT;
  const char *tensor = NULL, *op = NULL;
  gint64 placement = -1;

  if (!hr_json_read_text (place, "tensor", TRUE, &tensor) ||
      !hr_json_read_text (place, "op", FALSE, &op) || !read_mapping (place, &pin) ||
      !read_mesh (place, FALSE, &pin.mesh) ||
      !hr_json_read_integer (place, "placement", FALSE, 0, HR_MAX_DEVICES - 1, &placement))
    return FALSE;
  pin.tensor = g_strdup (tensor);
  pin.op = g_strdup (op);
  pin.placement = (int) placement;
  hr_shard_plan_set_pin (&((HrPlan *) plan)->sharding, &pin);
  return TRUE;
}

static gboolean
read_sharding (const HrJsonPlace *root, HrPlan *plan)
{
  g_auto (HrJsonPlace) place = hr_json_place_enter (root, "sharding");

  return hr_json_read_object (root, "sharding", &place.object) &&
         (json_object_size (place.object) == 0 ||
          (read_mesh (&place, TRUE, &plan->sharding.mesh) &&
           hr_json_read_flag (&place, "only_pinned", &plan->sharding.only_pinned) &&
           hr_json_read_objects (&place, "pins", FALSE, read_pin, plan)));
}

static gboolean
check_version (const HrJsonPlace *root)
{
  const char *format = NULL;

  if (!json_is_object (root->object) ||
      (hr_json_look_up (root, "version") == NULL && hr_json_look_up (root, "regions") == NULL))
    return hr_fail (root->error, HR_ERROR_INVALID,
                    _ ("it is JSON, but not a plan: it has no “version” and no “regions”"));
  if (!hr_json_read_text (root, "format", FALSE, &format))
    return FALSE;
  if (format != NULL && !g_str_equal (format, HR_PLAN_FORMAT))
    return hr_json_refuse (root, "format", hr_json_look_up (root, "format"),
                           _ ("it is not a plan: its %s is %s"));
  return hr_json_check_version (root, HR_PLAN_VERSION);
}

gboolean
hr_plan_read_keys (const HrJsonPlace *root, HrPlan *plan)
{
  const char *device = NULL;
  gint64 threads = 0, budget = 0;

  if (!read_sizes (root, plan) || !hr_json_read_names (root, "outputs", plan->outputs) ||
      !hr_json_read_names (root, "drop", plan->dropped) ||
      !hr_json_read_names (root, "slices", plan->slices) ||
      !hr_json_read_flag (root, "gather_statistics", &plan->gathers) ||
      !hr_json_read_flag (root, "stream_weights", &plan->streams) ||
      !hr_json_read_names (root, "as_weights", plan->weight_inputs) ||
      !hr_json_read_objects (root, "regions", FALSE, read_region, plan) ||
      !read_training (root, plan) || !read_sharding (root, plan) ||
      !hr_json_read_names (root, "rebuilt", plan->rebuilt) ||
      !hr_json_read_choice (root, "runtime", hr_runtime_names, &plan->runtime) ||
      !hr_json_read_text (root, "device", FALSE, &device) ||
      !hr_json_read_integer (root, "threads", FALSE, 0, MAX_THREADS, &threads) ||
      !hr_json_read_integer (root, "budget_bytes", FALSE, 0, G_MAXINT64, &budget))
    return FALSE;
  plan->device = g_strcmp0 (device, "cpu") != 0 ? g_strdup (device) : NULL;
  plan->threads = (guint) threads;
  plan->budget = (guint64) budget;
  return TRUE;
}

static gboolean
read_root (HrPlanFile *self, const HrJsonPlace *root, const char *folder)
{
  g_auto (HrJsonPlace) model = hr_json_place_enter (root, "model");
  const char *path = NULL, *escaped = NULL, *fingerprint = NULL;
  json_t *regions;

  if (!check_version (root) || !hr_json_read_object (root, "model", &model.object) ||
      !hr_json_read_text (&model, "path", FALSE, &path) ||
      !hr_json_read_text (&model, "escaped_path", FALSE, &escaped) ||
      !hr_json_read_text (&model, "fingerprint", FALSE, &fingerprint) ||
      !hr_plan_read_keys (root, self->plan) || !hr_json_read_list (root, "regions", TRUE, &regions))
    return FALSE;
  self->fingerprint = g_strdup (fingerprint);
  self->has_stable_parts = json_number_value (hr_json_look_up (root, "version")) >= 2;
  if (path != NULL)
    {
      /* The path was made between real folders, so ".." must not climb out of a link. */
      g_autofree char *real = realpath (folder, NULL);
      g_autofree char *base = g_canonicalize_filename (real != NULL ? real : folder, NULL);
      g_autofree char *exact = g_uri_unescape_string (escaped, NULL);
      g_autofree char *shown = exact != NULL ? g_utf8_make_valid (exact, -1) : NULL;

      /* A path that was edited since is the one that counts. */
      self->model_path =
          g_canonicalize_filename (g_strcmp0 (shown, path) == 0 ? exact : path, base);
    }
  return TRUE;
}

HrPlanFile *
hr_plan_file_read_bytes (GBytes *bytes, const char *folder, GError **error)
{
  g_autoptr (json_t) root = hr_json_parse (bytes, error);
  g_autoptr (HrPlanFile) self = g_new0 (HrPlanFile, 1);

  self->plan = hr_plan_new ();
  if (root == NULL || !read_root (self, &(HrJsonPlace){ root, "", error }, folder))
    return NULL;
  return g_steal_pointer (&self);
}

gboolean
hr_plan_file_sniff (const char *path)
{
  g_autoptr (GBytes) bytes =
      g_file_test (path, G_FILE_TEST_IS_REGULAR) ? hr_json_read_start (path, 1, NULL) : NULL;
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
  g_autoptr (GBytes) bytes = hr_json_read_start (path, MAX_FILE_BYTES, error);
  g_autofree char *real = realpath (path, NULL);
  g_autofree char *folder = g_path_get_dirname (real != NULL ? real : path);
  g_autofree char *name = g_filename_display_name (path);
  HrPlanFile *self = NULL;

  if (bytes != NULL && g_bytes_get_size (bytes) >= MAX_FILE_BYTES)
    hr_fail (error, HR_ERROR_LIMIT, _ ("it is far too large to be a plan"));
  else if (bytes != NULL)
    self = hr_plan_file_read_bytes (bytes, folder, error);
  if (self == NULL)
    g_prefix_error (error, _ ("Cannot read the plan “%s”: "), name);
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

gboolean
hr_plan_file_has_stable_parts (const HrPlanFile *self)
{
  return self->has_stable_parts;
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
  g_prefix_error_literal (error, _ ("The plan was made for another model: "));
  return FALSE;
}
