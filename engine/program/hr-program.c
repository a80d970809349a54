#include "engine/program/hr-program-private.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/program/hr-schedule.h"
#include "engine/rules/hr-op.h"

static void
program_clear (gpointer data)
{
  HrProgram *self = data;

  hr_pool_free (self->pool);
  g_clear_pointer (&self->nest, hr_nest_free);
  hr_graph_unref (self->graph);
}

HrProgram *
hr_program_ref (HrProgram *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_program_unref (HrProgram *self)
{
  g_atomic_rc_box_release_full (self, program_clear);
}

static guint64
count_floor_bytes (const HrProgram *self)
{
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (self->graph, &n_inputs);
  guint64 input_bytes = 0, output_bytes = 0;

  for (guint i = 0; i < n_inputs; i++)
    input_bytes += hr_program_get_tensor_bytes (self, inputs[i]);
  for (guint i = 0; i < hr_graph_get_n_tensors (self->graph); i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (self->graph, i);

      if (tensor->is_output && hr_tensor_is_transient (tensor) && !tensor->outside_arena)
        output_bytes += hr_program_get_tensor_bytes (self, i);
    }
  return self->table->is_own ? MAX (input_bytes, output_bytes) : input_bytes + output_bytes;
}

/* With the target, calibration, runtime and options of @model. */
static HrProgram *
program_new_empty (HrGraph *graph, const HrProgram *model)
{
  HrProgram *self = g_atomic_rc_box_new0 (HrProgram);

  self->graph = hr_graph_ref (graph);
  self->pool = hr_pool_new ();
  self->options = model->options;
  self->target = model->target;
  self->calibration = model->calibration;
  self->runtime = model->runtime;
  self->table = hr_runtime_get_table (self->runtime);
  self->requests = hr_pool_new_array (self->pool, sizeof (HrRequest));
  self->steps = hr_pool_new_array (self->pool, sizeof (HrStep));
  self->loops = hr_pool_new_array (self->pool, sizeof (HrProgramLoop));
  self->buffers = hr_pool_new_array (self->pool, sizeof (HrBuffer));
  self->stays = hr_pool_new_array (self->pool, sizeof (HrStay));
  self->slots = hr_pool_new_array (self->pool, sizeof (HrSlot));
  self->node_steps = hr_pool_new_ids (self->pool, hr_graph_get_n_nodes (graph));
  self->tensor_stays = hr_pool_new_ids (self->pool, hr_graph_get_n_tensors (graph));
  self->floor_bytes = count_floor_bytes (self);
  return self;
}

/* Reads the curve off the buffers. */
static void
measure_curve (HrProgram *self)
{
  guint n_steps = self->steps->len;
  g_autofree guint64 *changes = g_new0 (guint64, n_steps + 2);
  guint64 live = 0;

  for (guint i = 0; i < self->buffers->len; i++)
    {
      const HrBuffer *buffer = &g_array_index (self->buffers, HrBuffer, i);

      if (buffer->tensor == HR_NONE)
        continue;
      changes[buffer->first_step] += buffer->bytes * buffer->lanes;
      changes[buffer->last_step + 1] -= buffer->bytes * buffer->lanes;
    }
  for (guint i = 0; i < self->stays->len; i++)
    {
      HrStay *stay = &g_array_index (self->stays, HrStay, i);
      const HrBuffer *buffer = &g_array_index (self->buffers, HrBuffer, stay->buffer);

      stay->bytes = buffer->bytes * buffer->lanes;
    }
  for (guint i = 0; i < hr_graph_get_n_tensors (self->graph); i++)
    if (self->tensor_stays[i] != HR_NONE)
      self->size_kind = MAX (self->size_kind, hr_graph_get_tensor (self->graph, i)->size_kind);

  self->peak_bytes = changes[0];
  self->peak_step = n_steps > 0 ? 0 : HR_NONE;
  for (guint i = 0; i < n_steps; i++)
    {
      HrStep *step = &g_array_index (self->steps, HrStep, i);

      step->live_bytes = live += changes[i];
      if (live > self->peak_bytes)
        {
          self->peak_bytes = live;
          self->peak_step = i;
        }
      if (step->kind <= HR_STEP_VIEW && self->node_steps[step->node] == HR_NONE)
        self->node_steps[step->node] = i;
    }
}

/* Takes @nest. */
static HrProgram *
program_new_for_nest (HrGraph *graph, HrNest *nest, const HrProgram *model, gboolean packs,
                      GError **error)
{
  g_autoptr (HrProgram) self = program_new_empty (graph, model);
  const HrRuntimeTable *table = self->table;

  self->nest = nest;
  self->outer_slots =
      hr_pool_new_ids (self->pool, hr_graph_get_n_tensors (hr_nest_get_graph (nest)));
  if (!table->is_own)
    self->habits = hr_habits_new (hr_nest_get_graph (nest), self->pool);
  if (table->study != NULL)
    table->study (nest, &self->target, self->options.takes_apart, &self->habits);
  if (table->reorder != NULL && !self->options.no_reordering)
    table->reorder (nest, &self->habits);
  if (!hr_program_compile (self, packs, error))
    return NULL;
  if (!table->is_own && packs)
    hr_program_replay (self);
  measure_curve (self);
  return !hr_should_stop (error) ? g_steal_pointer (&self) : NULL;
}

/* Fills in what a program takes from its model. */
static gboolean
init_model (HrProgram *model, const HrGraph *graph, const HrPlan *plan, GError **error)
{
  HrProgramOptions *options = &model->options;

  if (!hr_target_init (&model->target, plan != NULL ? plan->device : NULL,
                       plan != NULL ? plan->threads : 0, error))
    return FALSE;
  if (options->uncalibrated)
    hr_calibration_init_typical (&model->calibration, &model->target);
  else
    hr_calibration_init (&model->calibration, &model->target);
  if (options->naive)
    options->no_views = options->no_in_place = options->no_reordering = TRUE;

  model->runtime = plan != NULL && !options->naive ? plan->runtime : HR_RUNTIME_ENGINE;
  if (model->runtime == HR_RUNTIME_ENGINE)
    return TRUE;
  if (model->target.is_cpu)
    model->calibration.launch_seconds = model->calibration.sync_seconds =
        hr_runtime_get_table (model->runtime)->op_seconds;
  if (hr_graph_get_share (graph) != NULL)
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("Memory in %s is predicted only for one device; for a mesh, plan for the engine"),
        hr_runtime_get_title (model->runtime));
  return hr_graph_get_training (graph) == NULL || model->runtime == HR_RUNTIME_PYTORCH ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("Memory in %s is predicted only for inference; for training, plan for the "
                     "engine or for PyTorch"),
                  hr_runtime_get_title (model->runtime));
}

static HrProgram *
build (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *given, GError **error)
{
  HrProgram model = { .options = given != NULL ? *given : (HrProgramOptions){ 0 } };
  g_autoptr (HrProgram) in_order = NULL;
  g_autoptr (HrProgram) reordered = NULL;
  g_autoptr (HrNest) nest = NULL;

  if (!init_model (&model, graph, plan, error))
    return NULL;
  if (model.options.naive &&
      (plan == NULL || plan->regions->len + plan->rebuilt->len + plan->recomputed->len == 0))
    {
      in_order = program_new_empty (graph, &model);
      hr_program_compile_naive (in_order, !hr_plan_changes_outputs (plan));
      measure_curve (in_order);
      return g_steal_pointer (&in_order);
    }

  nest = hr_nest_new (graph, plan, error);
  if (nest == NULL)
    return NULL;
  /* The scheduler only estimates, so its order has to beat the model's own in a real program.
   * Training keeps its order, in which each pass is in one piece. */
  if (model.runtime == HR_RUNTIME_ENGINE && !model.options.no_reordering &&
      hr_graph_get_training (graph) == NULL && hr_schedule (nest, &model.options))
    {
      reordered = program_new_for_nest (graph, g_steal_pointer (&nest), &model, TRUE, NULL);
      nest = hr_nest_new (graph, plan, error);
    }
  if (nest == NULL)
    return NULL;
  in_order = program_new_for_nest (graph, g_steal_pointer (&nest), &model, TRUE, error);
  if (in_order != NULL && reordered != NULL && reordered->arena_bytes < in_order->arena_bytes)
    return g_steal_pointer (&reordered);
  return g_steal_pointer (&in_order);
}

HrProgram *
hr_program_new (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options, GError **error)
{
  HrProgram *self = build (graph, plan, options, error);

  if (self != NULL && plan != NULL)
    self->optimiser = plan->training.optimiser;
  return self;
}

HrProgram *
hr_program_new_like (HrGraph *graph, const HrPlan *plan, const HrProgram *model)
{
  HrNest *nest = hr_nest_new (graph, plan, NULL);

  return nest != NULL ? program_new_for_nest (graph, nest, model, FALSE, NULL) : NULL;
}

HrProgram *
hr_program_new_blank (const HrProgram *model)
{
  return program_new_empty (model->graph, model);
}

guint64
hr_program_count_bytes (const HrProgram *self, HrDtype dtype, gint64 count)
{
  gboolean recounted =
      self->options.precision != HR_DTYPE_UNKNOWN && (dtype == HR_F32 || dtype == HR_F64);

  if (dtype == HR_F16 && self->table->widens_halves && self->target.is_cpu)
    return hr_dtype_get_bytes (HR_F32, count);
  return hr_dtype_get_bytes (recounted ? self->options.precision : dtype, count);
}

guint
hr_program_add_stay (HrProgram *self, guint buffer, guint tensor, const HrShape *shape,
                     guint first_step)
{
  HrStay stay = { tensor,     buffer,        *shape,  0,       first_step,
                  first_step, HR_ALIVE_READ, HR_NONE, HR_NONE, HR_NONE };

  g_array_append_val (self->stays, stay);
  return self->stays->len - 1;
}

guint
hr_program_add_buffer (HrProgram *self, guint64 bytes, guint tensor, const HrShape *shape)
{
  guint step = self->steps->len;
  HrBuffer buffer = { .bytes = bytes,
                      .lanes = 1,
                      .first_step = step,
                      .last_step = step,
                      .loop = HR_NONE,
                      .tensor = tensor,
                      .extended = HR_NONE };

  g_array_append_val (self->buffers, buffer);
  if (!self->table->is_own)
    g_array_append_vals (
        self->requests,
        &(HrRequest){ tensor != HR_NONE ? HR_REQUEST_PLANNED : HR_REQUEST_LOOSE, .heir = HR_NONE },
        1);
  if (tensor != HR_NONE)
    hr_program_add_stay (self, self->buffers->len - 1, tensor, shape, step);
  return self->buffers->len - 1;
}

void
hr_program_extend_stay (HrProgram *self, guint index, guint step, HrAliveReason reason,
                        guint reader, guint through)
{
  HrStay *stay = &g_array_index (self->stays, HrStay, index);
  HrBuffer *buffer = &g_array_index (self->buffers, HrBuffer, stay->buffer);

  if (step < stay->last_step)
    return;
  stay->last_step = step;
  stay->reason = reason;
  stay->last_reader = reader;
  stay->through = through != stay->tensor ? through : HR_NONE;
  if (reason == HR_ALIVE_READ && stay->through != HR_NONE)
    stay->reason = HR_ALIVE_VIEW;
  buffer->last_step = MAX (buffer->last_step, step);
}

HrGraph *
hr_program_get_graph (const HrProgram *self)
{
  return self->graph;
}

const HrTarget *
hr_program_get_target (const HrProgram *self)
{
  return &self->target;
}

HrRuntime
hr_program_get_runtime (const HrProgram *self)
{
  return self->runtime;
}

static gconstpointer
lend (const GArray *array, guint *count)
{
  *count = array->len;
  return array->data;
}

const HrStep *
hr_program_get_steps (const HrProgram *self, guint *count)
{
  return lend (self->steps, count);
}

const HrProgramLoop *
hr_program_get_loops (const HrProgram *self, guint *count)
{
  return lend (self->loops, count);
}

const HrBuffer *
hr_program_get_buffers (const HrProgram *self, guint *count)
{
  return lend (self->buffers, count);
}

const HrStay *
hr_program_get_stays (const HrProgram *self, guint *count)
{
  return lend (self->stays, count);
}

guint64
hr_program_get_peak_bytes (const HrProgram *self)
{
  return self->peak_bytes;
}

guint
hr_program_get_peak_step (const HrProgram *self)
{
  return self->peak_step;
}

guint64
hr_program_get_arena_bytes (const HrProgram *self)
{
  return self->arena_bytes;
}

guint64
hr_program_get_held_input_bytes (const HrProgram *self)
{
  g_autofree guint64 *released = g_new0 (guint64, self->steps->len + 2);
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (self->graph, &n_inputs);
  guint64 peak = self->peak_bytes, gone = 0;

  for (guint i = 0; i < n_inputs && hr_graph_get_share (self->graph) == NULL; i++)
    {
      const HrStay *stay = hr_program_find_stay (self, inputs[i]);
      guint step = stay != NULL ? stay->last_step + 1 : 0;

      if (stay != NULL && hr_program_get_buffer (self, stay->buffer)->extended != HR_NONE)
        continue;
      /* Another tensor may take its place before that, as a loop's output does. */
      for (guint k = 0; stay != NULL && k < self->stays->len; k++)
        {
          const HrStay *other = &g_array_index (self->stays, HrStay, k);

          if (other->buffer == stay->buffer && other != stay)
            step = MIN (step, other->first_step);
        }
      released[step] += stay != NULL ? stay->bytes : 0;
    }
  for (guint i = 0; i < self->steps->len; i++)
    {
      gone += released[i];
      peak = MAX (peak, g_array_index (self->steps, HrStep, i).live_bytes + gone);
    }
  return peak - self->peak_bytes;
}

const HrPrimers *
hr_program_get_primers (const HrProgram *self)
{
  return &self->primers;
}

guint64
hr_program_get_weight_bytes (const HrProgram *self)
{
  return self->weight_bytes;
}

guint64
hr_program_get_tensor_bytes (const HrProgram *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);

  return hr_program_count_bytes (self, tensor->dtype, hr_shape_get_count (&tensor->shape));
}

guint64
hr_program_get_floor_bytes (const HrProgram *self)
{
  return self->floor_bytes;
}

double
hr_program_get_flops (const HrProgram *self)
{
  double flops = 0;

  for (guint i = 0; i < hr_graph_get_n_nodes (self->graph); i++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, i);

      flops += node->role == HR_NODE_DATA ? node->flops : 0;
    }
  return flops;
}

double
hr_program_get_seconds (const HrProgram *self)
{
  double seconds = 0;

  for (guint i = 0; i < self->steps->len; i++)
    seconds += g_array_index (self->steps, HrStep, i).seconds;
  return seconds;
}

HrSizeKind
hr_program_get_size_kind (const HrProgram *self)
{
  return self->size_kind;
}

guint
hr_program_find_step (const HrProgram *self, guint node)
{
  return node != HR_NONE ? self->node_steps[node] : HR_NONE;
}

const HrStay *
hr_program_find_stay (const HrProgram *self, guint tensor)
{
  return self->tensor_stays[tensor] != HR_NONE
             ? &g_array_index (self->stays, HrStay, self->tensor_stays[tensor])
             : NULL;
}

static int
compare_stays (gconstpointer pa, gconstpointer pb)
{
  const HrStay *a = *(const HrStay *const *) pa, *b = *(const HrStay *const *) pb;

  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a < b ? -1 : 1;
}

GPtrArray *
hr_program_list_alive (const HrProgram *self, guint step)
{
  g_autofree guint8 *listed = g_new0 (guint8, self->buffers->len + 1);
  GPtrArray *alive = g_ptr_array_new ();

  /* Where a tensor takes another's place, both are there for a moment: the later one is listed. */
  for (guint i = self->stays->len; i-- > 0;)
    {
      HrStay *stay = &g_array_index (self->stays, HrStay, i);

      if (stay->first_step > step || stay->last_step < step || listed[stay->buffer])
        continue;
      listed[stay->buffer] = TRUE;
      g_ptr_array_add (alive, stay);
    }
  g_ptr_array_sort (alive, compare_stays);
  return alive;
}
