#include "engine/bind/hr-bind-sizes.h"
#include "engine/bind/hr-bind.h"

#include "engine/bind/hr-weight-inputs.h"

static const struct
{
  gint64 length, side;
} default_sets[HR_N_DEFAULT_SETS] = { { 128, 224 },   { 64, 256 }, { 32, 512 }, { 16, 64 },
                                      { 16000, 384 }, { 8, 32 },   { 1, 1024 } };

#define DEFAULT_CHANNELS 3
#define DEFAULT_LATENT_SIDE 64
#define DEFAULT_SAMPLES 16000

static gboolean
mentions (const char *text, const char *const *words)
{
  for (; *words != NULL; words++)
    if (strstr (text, *words) != NULL)
      return TRUE;
  return FALSE;
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static HrDimRole
get_side_role (const HrValueInfo *input)
{
  return input->rank >= 4 && input->dims[1] > DEFAULT_CHANNELS && input->dims[input->rank - 1] < 0
             ? HR_DIM_LATENT_SIDE
             : HR_DIM_SIDE;
}

static HrDimRole
guess_role (const HrValueInfo *input, int axis, const char *dim_name)
{
  g_autofree char *name = g_ascii_strdown (dim_name != NULL ? dim_name : "", -1);
  g_autofree char *input_name = g_ascii_strdown (input->name, -1);
  gboolean is_cache = mentions (input_name, WORDS ("past", "cache"));

  if (strstr (name, "batch") != NULL)
    return HR_DIM_BATCH;
  if (strstr (name, "total") != NULL ||
      (strstr (name, "past") != NULL && strchr (name, '+') != NULL))
    return HR_DIM_TOTAL;
  if (strstr (name, "past") != NULL)
    return HR_DIM_PAST;
  if (mentions (name, WORDS ("height", "width")))
    return get_side_role (input);
  if (strstr (name, "channel") != NULL)
    return HR_DIM_CHANNELS;
  if (strstr (name, "sample") != NULL && axis > 0)
    return HR_DIM_SAMPLES;
  if (mentions (name, WORDS ("seq", "len", "token", "time", "frame")))
    return HR_DIM_LENGTH;
  if (axis == 0)
    return HR_DIM_BATCH;
  if (is_cache)
    return HR_DIM_PAST;
  if (input->rank != 4)
    return HR_DIM_LENGTH;
  /* An image has its channels first, unless its last axis is a few of them. */
  return axis == 1 && !(input->dims[3] >= 1 && input->dims[3] <= 4) ? HR_DIM_CHANNELS
                                                                    : get_side_role (input);
}

typedef struct
{
  HrBinder *binder;
  const HrSourceGraph *graph;
  const HrPlan *plan;
  GPtrArray *dims; /* HrDim, in the inputs' order, with a negative size until that is settled; the
                      binder's table finds them by name */
} Sizer;

char *
hr_dup_dim_name (const HrValueInfo *input, int axis)
{
  return input->dim_names != NULL && axis < input->rank && input->dim_names[axis] != NULL
             ? g_strdup (input->dim_names[axis])
             : g_strdup_printf ("%s:%d", input->name, axis);
}

/* The dimension of an open axis, or NULL for a fixed one. */
static HrDim *
get_dim (Sizer *self, const HrValueInfo *input, int axis)
{
  const char *given = input->dim_names != NULL ? input->dim_names[axis] : NULL;
  g_autofree char *name = NULL;
  HrDim *open;

  if (input->dims[axis] >= 0)
    return NULL;
  name = hr_dup_dim_name (input, axis);
  open = g_hash_table_lookup (self->binder->dims, name);
  if (open == NULL)
    {
      open = hr_pool_new0 (self->binder->pool, HrDim, 1);
      *open = (HrDim){ hr_pool_strdup (self->binder->pool, name), -1,
                       .role = guess_role (input, axis, given) };
      g_hash_table_insert (self->binder->dims, (gpointer) open->name, open);
      g_ptr_array_add (self->dims, open);
    }
  return open;
}

static void
append_quoted (GString *list, const char *name)
{
  if (list->len > 0)
    g_string_append (list, ", ");
  g_string_append_printf (list, _ ("“%s”"), name);
}

static gboolean
fail_unknown_dim (const Sizer *self, const char *name, GError **error)
{
  g_autoptr (GString) names = g_string_new (NULL);

  for (guint i = 0; i < self->dims->len; i++)
    append_quoted (names, ((HrDim *) self->dims->pdata[i])->name);
  if (names->len == 0)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("The model has no dimension called “%s”: all its sizes are fixed. Give an "
                       "input’s whole shape to change them."),
                    name);
  return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no dimension called “%s”. It has %s."),
                  name, names->str);
}

/* Whether @name is that of a tensor that a node makes, followed by @suffix. */
static gboolean
names_output (const HrSourceGraph *graph, const char *name, const char *suffix)
{
  for (guint i = 0; i < graph->n_nodes; i++)
    for (guint k = 0; k < graph->nodes[i].n_outputs; k++)
      {
        const char *output = graph->nodes[i].outputs[k];

        if (g_str_has_prefix (name, output) && g_str_equal (name + strlen (output), suffix))
          return TRUE;
      }
  return FALSE;
}

/* A shape that is no input's is a bound on an inner tensor. Those in bodies have a # in their name.
 */
static gboolean
take_bounds (const Sizer *self, GError **error)
{
  for (guint i = 0; self->plan != NULL && i < self->plan->shapes->len; i++)
    {
      HrPlanShape *given = &g_array_index (self->plan->shapes, HrPlanShape, i);
      g_autoptr (GString) names = g_string_new (NULL);
      gboolean found = FALSE;

      for (guint k = 0; k < self->graph->n_inputs && !found; k++)
        {
          found = g_str_equal (self->graph->inputs[k].name, given->input);
          append_quoted (names, self->graph->inputs[k].name);
        }
      if (found)
        continue;
      if (strchr (given->input, '#') == NULL && !names_output (self->graph, given->input, ""))
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("The model has no input called “%s”. It has %s."), given->input,
                        names->str);
      g_hash_table_insert (self->binder->bounds, given->input, &given->shape);
    }
  return TRUE;
}

gboolean
hr_bind_check_bounds (HrBinder *binder, GError **error)
{
  GHashTableIter bounds;
  gpointer name;

  g_hash_table_iter_init (&bounds, binder->bounds);
  /* A run knows more, and has no use for them. */
  while (binder->values == NULL && g_hash_table_iter_next (&bounds, &name, NULL))
    {
      const HrTensor *tensor = hr_graph_find_tensor (binder->graph, name);

      if (tensor == NULL || tensor->size_kind == HR_SIZE_EXACT)
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("“%s” is neither an input nor a tensor of unknown size, so its shape "
                           "cannot be given"),
                        (const char *) name);
    }
  return TRUE;
}

static const HrArray *
get_value (const Sizer *self, const HrValueInfo *input)
{
  return self->binder->values != NULL ? g_hash_table_lookup (self->binder->values, input->name)
                                      : NULL;
}

/* The whole shape that the caller gave an input, or NULL. */
static const HrShape *
get_given_shape (const Sizer *self, const HrValueInfo *input)
{
  const HrArray *value = get_value (self, input);

  if (value != NULL)
    return &value->shape;
  for (guint i = 0; self->plan != NULL && i < self->plan->shapes->len; i++)
    {
      const HrPlanShape *shape = &g_array_index (self->plan->shapes, HrPlanShape, i);

      if (g_str_equal (shape->input, input->name))
        return &shape->shape;
    }
  return NULL;
}

static gboolean
take_given_shape (Sizer *self, const HrValueInfo *input, GError **error)
{
  const HrShape *shape = get_given_shape (self, input);
  const HrArray *value = get_value (self, input);

  if (value != NULL && input->dtype != HR_DTYPE_UNKNOWN && value->dtype != input->dtype)
    return hr_fail (error, HR_ERROR_INVALID, _ ("The input “%s” must be of type %s, not %s"),
                    input->name, hr_dtype_get_name (input->dtype),
                    hr_dtype_get_name (value->dtype));
  if (shape == NULL || input->rank < 0)
    return TRUE;
  if (shape->rank != input->rank)
    {
      g_autofree char *text = hr_shape_to_string (shape);

      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("The input “%s” is of rank %d, so its shape cannot be %s"), input->name,
                      input->rank, text);
    }
  for (int axis = 0; axis < input->rank; axis++)
    {
      HrDim *open = get_dim (self, input, axis);

      if (open != NULL && (open->size < 0 || value != NULL))
        open->size = shape->dims[axis];
    }
  return TRUE;
}

/* A number or a settled dimension, at @text. Negative if it is neither. */
static gint64
read_operand (const Sizer *self, const char **text)
{
  gsize length = strcspn (*text, "+-*/");
  g_autofree char *word = g_strstrip (g_strndup (*text, length));
  const HrDim *dim = g_hash_table_lookup (self->binder->dims, word);
  gint64 number = -1;

  *text += length;
  if (dim != NULL)
    return dim->size;
  return g_ascii_string_to_signed (word, 10, 0, HR_MAX_ELEMENTS, &number, NULL) ? number : -1;
}

/* The value of a name such as "2*seq + 1". Negative if it has none. */
static gint64
evaluate_name (const Sizer *self, const char *text)
{
  gint64 sum = 0;

  for (int sign = 1;; sign = *text++ == '-' ? -1 : 1)
    {
      gint64 term = read_operand (self, &text);

      while (term >= 0 && (*text == '*' || *text == '/'))
        {
          gboolean divides = *text == '/';
          gint64 operand;

          text += divides && text[1] == '/' ? 2 : 1;
          operand = read_operand (self, &text);
          if (operand <= 0 || (!divides && term > HR_MAX_ELEMENTS / operand))
            return -1;
          term = divides ? term / operand : term * operand;
        }
      if (term < 0 || term > HR_MAX_ELEMENTS || ABS (sum) > HR_MAX_ELEMENTS)
        return -1;
      sum += sign * term;
      if (*text == '\0')
        return sum;
    }
}

static gboolean
is_computed (const HrDim *open)
{
  return open->role == HR_DIM_TOTAL || strpbrk (open->name, "+-*/") != NULL;
}

/* The first settled size with a role, or -1. */
static gint64
find_size (const Sizer *self, HrDimRole role)
{
  for (guint i = 0; i < self->dims->len; i++)
    {
      const HrDim *open = self->dims->pdata[i];

      if (open->role == role && open->size >= 0 && open->size <= HR_MAX_ELEMENTS)
        return open->size;
    }
  return -1;
}

static gint64
get_default (HrDimRole role, guint set)
{
  switch (role)
    {
    case HR_DIM_BATCH:
      return 1;
    case HR_DIM_CHANNELS:
      return DEFAULT_CHANNELS;
    case HR_DIM_SIDE:
      return default_sets[set].side;
    case HR_DIM_LATENT_SIDE:
      return set == 0 ? DEFAULT_LATENT_SIDE : default_sets[set].side;
    case HR_DIM_SAMPLES:
      return DEFAULT_SAMPLES;
    default:
      return default_sets[set].length;
    }
}

static gboolean
settle_defaults (Sizer *self, guint set)
{
  gboolean guessed = FALSE, has_defaults = FALSE;
  gint64 past = -1;
  gint64 length = -1;

  /* First the plain ones, and then those that may follow from them. */
  for (int computed = FALSE; computed <= TRUE; computed++)
    {
      for (guint i = 0; i < self->dims->len; i++)
        {
          HrDim *open = self->dims->pdata[i];

          if (open->size >= 0 || is_computed (open) != computed)
            continue;
          if (hr_model_get_default_size (self->binder->model, open->name) > 0)
            open->size = hr_model_get_default_size (self->binder->model, open->name);
          else if (open->role == HR_DIM_TOTAL && past >= 0 && length >= 0)
            open->size = past + length;
          else if (computed)
            open->size = evaluate_name (self, open->name);
          if (open->size < 0 && open->role == HR_DIM_TOTAL && MAX (past, length) >= 0)
            open->size = past >= 0 ? past + 1 : length;
          /* One that follows from chosen sizes is as good as chosen. */
          open->is_default = open->size < 0 || !computed || has_defaults;
          has_defaults |= open->is_default;
          if (open->size >= 0)
            continue;
          open->size = get_default (open->role, set);
          guessed |= get_default (open->role, 0) != get_default (open->role, 1);
        }
      past = find_size (self, HR_DIM_PAST);
      length = find_size (self, HR_DIM_LENGTH);
    }
  return guessed;
}

static gboolean
add_input (Sizer *self, HrScope *scope, const HrValueInfo *input, gboolean is_weight,
           GError **error)
{
  const HrShape *given = get_given_shape (self, input);
  const HrArray *value = get_value (self, input);
  HrShape shape = given != NULL ? *given : (HrShape){ MAX (input->rank, 0) };
  HrDtype dtype = value != NULL ? value->dtype : input->dtype;
  HrTensor *tensor;

  for (int axis = 0; given == NULL && axis < input->rank; axis++)
    {
      const HrDim *open = get_dim (self, input, axis);

      shape.dims[axis] = open != NULL ? open->size : input->dims[axis];
    }
  if (!hr_shape_is_valid (&shape))
    {
      g_autofree char *text = hr_shape_to_string (&shape);

      return hr_fail (error, HR_ERROR_LIMIT,
                      _ ("The input “%s”, of shape %s, is past the limit of %lld elements"),
                      input->name, text, (long long) HR_MAX_ELEMENTS);
    }
  tensor = hr_binder_add_input (self->binder, input->name,
                                dtype != HR_DTYPE_UNKNOWN ? dtype : HR_F32, &shape);
  if (input->dtype == HR_DTYPE_UNKNOWN || (given == NULL && input->rank < 0))
    tensor->size_kind = HR_SIZE_UNKNOWN;
  if (is_weight)
    {
      tensor->kind = HR_TENSOR_WEIGHT;
      tensor->is_marked = TRUE;
      tensor->from_inputs = FALSE;
    }
  else
    hr_graph_add_input (self->binder->graph, tensor->id);
  hr_scope_define (scope, input->name, tensor->id);
  return TRUE;
}

gboolean
hr_bind_inputs (HrBinder *binder, HrScope *scope, const HrPlan *plan, guint default_set,
                gboolean *guessed, GError **error)
{
  g_autoptr (GPtrArray) dims = g_ptr_array_new ();
  const HrSourceGraph *graph = hr_graph_get_source (binder->graph);
  g_autofree guint8 *marks = hr_model_mark_inputs (binder->model, plan, error);
  Sizer self = { binder, graph, plan, dims };

  if (marks == NULL)
    return FALSE;
  for (guint i = 0; i < graph->n_inputs; i++)
    {
      if (!hr_check_rank (graph->inputs[i].rank, error))
        return FALSE;
      for (int axis = 0; axis < graph->inputs[i].rank; axis++)
        get_dim (&self, &graph->inputs[i], axis);
    }
  for (guint i = 0; plan != NULL && i < plan->dims->len; i++)
    {
      const HrPlanDim *chosen = &g_array_index (plan->dims, HrPlanDim, i);
      HrDim *dim = g_hash_table_lookup (binder->dims, chosen->name);

      /* A plan keeps a length even where the values are known, and there is no such dimension. */
      if (dim == NULL && !names_output (graph, chosen->name, HR_OPEN_LENGTH_SUFFIX))
        return fail_unknown_dim (&self, chosen->name, error);
      if (chosen->size < 0)
        return hr_fail (error, HR_ERROR_INVALID, _ ("The dimension “%s” cannot be negative"),
                        chosen->name);
      if (dim != NULL)
        dim->size = chosen->size;
      else
        g_hash_table_insert (binder->lengths, chosen->name, (gpointer) &chosen->size);
    }
  if (!take_bounds (&self, error))
    return FALSE;
  for (guint i = 0; i < graph->n_inputs; i++)
    if (!take_given_shape (&self, &graph->inputs[i], error))
      return FALSE;
  *guessed = settle_defaults (&self, default_set);
  for (guint i = 0; i < dims->len; i++)
    hr_graph_add_dim (binder->graph, dims->pdata[i]);
  for (guint i = 0; i < graph->n_inputs; i++)
    if (!add_input (&self, scope, &graph->inputs[i], marks[i], error))
      return FALSE;
  return TRUE;
}
