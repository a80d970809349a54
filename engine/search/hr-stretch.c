#include "engine/search/hr-stretch.h"

#include "engine/graph/hr-graph-builder.h"
#include "engine/program/hr-code.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"
#include "engine/search/hr-marks.h"
#include "engine/search/hr-repeats.h"

/* A tensor with this many readers, over this many steps, is counted once and not by each stretch
 * that recomputes from it: a mask. */
#define SHARED_READERS 3
#define SHARED_STEPS 64

struct _HrStretch
{
  HrCourse *course;
  guint start;
  HrGraph *graph;
  GArray *globals;                                 /* by tensor: its id in the whole graph */
  guint first, last, backward_first, backward_end; /* nodes of the whole graph */
  guint turn; /* the node that stands for the later forward steps; the next, for their gradients */
  double incoming;
};

static gboolean
is_backward (const HrGraph *graph, guint node)
{
  return node != HR_NONE && node >= hr_graph_get_training (graph)->first_backward;
}

static void
add_width (double *widths, guint first, guint end, double bytes)
{
  widths[first] += bytes;
  widths[end] -= bytes;
}

static void
find_roots (HrCourse *self)
{
  for (guint id = 0; id < hr_graph_get_n_tensors (self->graph); id++)
    self->roots[id] = id;
  for (guint i = 0; i < self->baseline->steps->len; i++)
    {
      const HrStep *step = &g_array_index (self->baseline->steps, HrStep, i);
      const HrNode *node = hr_graph_get_node (self->graph, step->node);

      for (guint k = 0; step->kind == HR_STEP_VIEW && k < node->n_outputs; k++)
        if (node->outputs[k] != HR_NONE)
          self->roots[node->outputs[k]] = self->roots[node->inputs[0]];
      if (step->backward)
        continue;
      self->are_views[self->n_entries] = step->kind == HR_STEP_VIEW;
      self->kinds[self->n_entries] = hr_node_hash_kind (self->graph, node);
      self->entries[self->n_entries++] = node;
    }
}

/* Without loops, a forward step's number is its entry's. */
static void
measure_forward (HrCourse *self)
{
  guint n_tensors = hr_graph_get_n_tensors (self->graph);
  g_autofree guint *last_reads = g_new0 (guint, 2 * (gsize) n_tensors);
  guint *n_readers = last_reads + n_tensors;

  for (guint id = 0; id < n_tensors; id++)
    for (guint i = 0; i < hr_graph_get_tensor (self->graph, id)->n_readers; i++)
      {
        guint reader = hr_graph_get_tensor (self->graph, id)->readers[i], root = self->roots[id];

        self->saved[root] |= is_backward (self->graph, reader);
        n_readers[root] += !is_backward (self->graph, reader);
        if (!is_backward (self->graph, reader))
          last_reads[root] = MAX (last_reads[root], hr_program_find_step (self->baseline, reader));
      }
  for (guint id = 0; id < n_tensors; id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
      guint made = tensor->kind == HR_TENSOR_INPUT ? 0
                   : tensor->kind == HR_TENSOR_ACTIVATION
                       ? hr_program_find_step (self->baseline, tensor->producer)
                       : HR_NONE;

      if (self->roots[id] != id || made == HR_NONE || last_reads[id] <= made)
        continue;
      if (n_readers[id] >= SHARED_READERS && last_reads[id] > made + SHARED_STEPS)
        self->saved[id] = TRUE;
      else
        add_width (self->widths, made + 1, last_reads[id] + 1,
                   (double) hr_program_get_tensor_bytes (self->baseline, id));
    }
  for (guint place = 1; place <= self->n_entries; place++)
    self->widths[place] += self->widths[place - 1];
}

static void
measure_backward (HrCourse *self)
{
  guint n_steps = self->baseline->steps->len, n_nodes = hr_graph_get_n_nodes (self->graph);
  guint node = hr_graph_get_training (self->graph)->first_backward, step = self->n_entries;
  g_autofree double *live = g_new0 (double, n_steps + 2); /* before each step */

  for (guint i = 0; i < self->baseline->stays->len; i++)
    {
      const HrStay *stay = &g_array_index (self->baseline->stays, HrStay, i);

      if (stay->first_step >= self->n_entries)
        add_width (live, stay->first_step + 1, stay->last_step + 1, (double) stay->bytes);
    }
  for (guint i = 1; i <= n_steps; i++)
    live[i] += live[i - 1];
  for (guint place = self->n_entries + 1; place-- > 0;)
    {
      for (; node < n_nodes && (place == 0 || (place < self->n_entries &&
                                               hr_graph_get_node (self->graph, node)->forward >
                                                   self->entries[place - 1]->id));
           node++)
        step += hr_graph_get_node (self->graph, node)->role == HR_NODE_DATA;
      self->backward_ends[place] = node;
      self->gradient_widths[place] = live[step];
    }
}

HrCourse *
hr_course_new (const HrProgram *baseline, HrPool *pool)
{
  HrCourse *self = hr_pool_new0 (pool, HrCourse, 1);
  guint n_tensors = hr_graph_get_n_tensors (baseline->graph), n_places = baseline->steps->len + 2;

  *self = (HrCourse){
    baseline,
    baseline->graph,
    .kinds = hr_pool_new0 (pool, guint64, n_places),
    .entries = hr_pool_new0 (pool, const HrNode *, n_places),
    .are_views = hr_pool_new0 (pool, guint8, n_places),
    .widths = hr_pool_new0 (pool, double, n_places),
    .gradient_widths = hr_pool_new0 (pool, double, n_places),
    .backward_ends = hr_pool_new0 (pool, guint, n_places),
    .roots = hr_pool_new0 (pool, guint, n_tensors),
    .saved = hr_pool_new0 (pool, guint8, n_tensors),
    .locals = hr_pool_new0 (pool, guint, n_tensors),
  };
  find_roots (self);
  measure_forward (self);
  measure_backward (self);
  return self;
}

guint64
hr_course_hash (const HrCourse *self, guint start, guint end)
{
  guint64 hash = self->backward_ends[start] - self->backward_ends[end];

  for (guint at = start; at < end; at++)
    {
      const HrNode *node = self->entries[at];

      hash = hr_hash_mix (hash, self->kinds[at]);
      for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
        {
          const HrTensor *tensor = i < node->n_inputs
                                       ? hr_node_get_input (self->graph, node, i)
                                       : hr_node_get_output (self->graph, node, i - node->n_inputs);
          guint made = tensor != NULL && tensor->producer != HR_NONE
                           ? hr_program_find_step (self->baseline, tensor->producer)
                           : HR_NONE;
          gboolean leaves = FALSE;

          if (tensor == NULL || !hr_tensor_is_transient (tensor))
            continue;
          for (guint k = 0; i >= node->n_inputs && k < tensor->n_readers; k++)
            leaves |= tensor->readers[k] > self->entries[end - 1]->id &&
                      !is_backward (self->graph, tensor->readers[k]);
          hash = hr_hash_mix (hash,
                              (guint64) (made >= start && made < end ? made - start : HR_NONE) * 4 +
                                  self->saved[self->roots[tensor->id]] * 2UL + leaves);
        }
    }
  return hash;
}

void
hr_course_add_measures (const HrCourse *self, guint start, const HrMeasure *measures, guint count,
                        HrPlan *plan)
{
  for (guint i = 0; i < count; i++)
    {
      const HrMeasure *measure = &measures[i];
      guint last = self->entries[start + measure->last]->id;
      guint first =
          hr_graph_skip_exchanges (self->graph, self->entries[start + measure->first]->id, last);
      char *from =
          (char *) hr_node_get_plan_name (hr_graph_get_node (self->graph, first), self->graph);
      char *to = (char *) hr_node_get_plan_name (self->entries[start + measure->last], self->graph);

      if (measure->size == 0)
        hr_plan_add_range (plan, self->graph, first, last, FALSE);
      else
        hr_plan_add_region (plan, &(HrRegion){ from, to, measure->axis, measure->size,
                                               measure->accumulate, measure->lanes });
    }
}

/* The stretch's own record of a tensor. */
static guint
take_tensor (HrStretch *self, guint id)
{
  const HrTensor *whole;
  HrTensor *tensor;

  if (id == HR_NONE || self->course->locals[id] != 0)
    return id == HR_NONE ? HR_NONE : self->course->locals[id] - 1;
  whole = hr_graph_get_tensor (self->course->graph, id);
  tensor = hr_graph_add_tensor (self->graph, whole->name);
  tensor->dtype = whole->dtype;
  tensor->shape = whole->shape;
  tensor->size_kind = whole->size_kind;
  g_array_append_val (self->globals, id);
  self->course->locals[id] = tensor->id + 1;
  return tensor->id;
}

static guint
take_node (HrStretch *self, const HrNode *whole, guint forward)
{
  HrNode *node = hr_graph_add_node (self->graph, whole);
  guint *operands =
      hr_pool_new0 (hr_graph_get_pool (self->graph), guint, whole->n_inputs + whole->n_outputs);

  node->forward = forward;
  node->inputs = operands;
  node->outputs = operands + whole->n_inputs;
  for (guint i = 0; i < whole->n_inputs + whole->n_outputs; i++)
    operands[i] = take_tensor (self, i < whole->n_inputs ? whole->inputs[i]
                                                         : whole->outputs[i - whole->n_inputs]);
  return node->id;
}

static gboolean
is_read_between (const HrTensor *tensor, guint first, guint end)
{
  for (guint i = tensor->n_readers; i-- > 0 && tensor->readers[i] >= first;)
    if (tensor->readers[i] < end)
      return TRUE;
  return FALSE;
}

/* Decides what a tensor is to the stretch. What another stretch answers for is a weight here. */
static void
settle_tensor (HrStretch *self, HrTensor *tensor, GArray *leaving, GArray *incoming)
{
  const HrCourse *course = self->course;
  const HrTensor *whole =
      hr_graph_get_tensor (course->graph, g_array_index (self->globals, guint, tensor->id));
  const HrStay *stay =
      hr_tensor_is_transient (whole) ? hr_program_find_stay (course->baseline, whole->id) : NULL;
  gboolean backward = is_backward (course->graph, whole->producer);
  gboolean is_made =
      whole->kind == HR_TENSOR_ACTIVATION &&
      (backward ? whole->producer >= self->backward_first : whole->producer >= self->first);

  if (!is_made &&
      (stay == NULL || stay->bytes < hr_program_get_tensor_bytes (course->baseline, whole->id) ||
       (!backward && course->saved[course->roots[whole->id]])))
    tensor->kind = HR_TENSOR_WEIGHT;
  else if (!backward && !is_made)
    tensor->kind = HR_TENSOR_INPUT;
  else if (!backward &&
           (whole->is_output || is_read_between (whole, self->last + 1, self->backward_first)))
    g_array_append_val (leaving, tensor->id);
  else if (backward && !is_made)
    {
      g_array_append_val (incoming, tensor->id);
      self->incoming += (double) stay->bytes;
    }
  if (backward && tensor->kind == HR_TENSOR_ACTIVATION &&
      (whole->is_output || is_read_between (whole, self->backward_end, HR_NONE)))
    {
      hr_graph_add_output (self->graph, tensor->id);
      tensor->outside_arena = stay != NULL && stay->bytes == 0;
    }
}

static void
settle_tensors (HrStretch *self)
{
  HrPool *pool = hr_graph_get_pool (self->graph);
  GArray *leaving = hr_pool_new_array (pool, sizeof (guint));
  GArray *incoming = hr_pool_new_array (pool, sizeof (guint));
  HrNode *reader = hr_graph_edit_node (self->graph, self->turn),
         *maker = hr_graph_edit_node (self->graph, self->turn + 1);

  for (guint id = 0; id < self->globals->len; id++)
    {
      settle_tensor (self, hr_graph_edit_tensor (self->graph, id), leaving, incoming);
      self->course->locals[g_array_index (self->globals, guint, id)] = 0;
    }
  reader->n_inputs = leaving->len;
  reader->inputs = (const guint *) leaving->data;
  maker->n_outputs = incoming->len;
  maker->outputs = (const guint *) incoming->data;
}

HrStretch *
hr_stretch_new (HrCourse *course, guint start, guint end)
{
  static const HrNode outside = { .name = "", .op_type = "", .module = "", .def = &hr_op_opaque };
  HrStretch *self = g_new (HrStretch, 1);

  *self = (HrStretch){ course,
                       start,
                       hr_graph_new (hr_graph_get_model (course->graph),
                                     hr_graph_get_source (course->graph)),
                       g_array_new (FALSE, FALSE, sizeof (guint)),
                       course->entries[start]->id,
                       course->entries[end - 1]->id,
                       course->backward_ends[end],
                       course->backward_ends[start],
                       end - start };
  for (guint at = start; at < end; at++)
    take_node (self, course->entries[at], 0);
  take_node (self, &outside, 0);
  hr_graph_begin_training (self->graph)->first_backward = take_node (self, &outside, self->turn);
  for (guint id = self->backward_first, at = end - 1; id < self->backward_end; id++)
    {
      const HrNode *node = hr_graph_get_node (course->graph, id);

      while (at > start && course->entries[at - 1]->id >= node->forward)
        at--;
      if (node->role == HR_NODE_DATA)
        take_node (self, node, at - start);
    }
  settle_tensors (self);
  hr_graph_finish (self->graph);
  return self;
}

void
hr_stretch_free (HrStretch *self)
{
  hr_graph_unref (self->graph);
  g_array_unref (self->globals);
  g_free (self);
}

gboolean
hr_stretch_weigh (const HrStretch *self, const HrMeasure *measures, guint count,
                  HrStretchCost *cost)
{
  const HrCourse *course = self->course;
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (GPtrArray) alive = NULL;
  guint turn;

  hr_course_add_measures (course, self->start, measures, count, plan);
  program = hr_program_new_like (self->graph, plan, course->baseline);
  if (program == NULL)
    return FALSE;
  *cost =
      (HrStretchCost){ .incoming = self->incoming, .seconds = hr_program_get_seconds (program) };
  for (guint i = 0; i < program->steps->len; i++)
    {
      const HrStep *step = &g_array_index (program->steps, HrStep, i);

      cost->peak = MAX (cost->peak, (double) (step->live_bytes + step->scratch_bytes));
    }
  turn = hr_program_find_step (program, self->turn);
  alive = hr_program_list_alive (program, turn);
  for (guint i = 0; i < alive->len; i++)
    {
      const HrStay *stay = alive->pdata[i];

      if (stay->last_step > turn ||
          course->saved[course->roots[g_array_index (self->globals, guint, stay->tensor)]])
        cost->saved += (double) stay->bytes;
    }
  return TRUE;
}
