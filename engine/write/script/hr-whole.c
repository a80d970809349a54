/* The statements outside every loop. Shape arithmetic is written only when something needs it. */
#include "engine/write/script/hr-scripter.h"

#define MAX_RECURSION 1000

HrChunk *
hr_scripter_new_chunk (HrScripter *self, const HrTensor *tensor, const HrOperand *operand,
                       guint depth)
{
  HrChunk *chunk = hr_pool_new0 (self->script->pool, HrChunk, 1);

  *chunk = (HrChunk){ tensor, operand, depth };
  for (guint level = 0; level < HR_MAX_DEPTH; level++)
    chunk->parts[level].cut.axis = -1;
  return chunk;
}

HrFrame *
hr_scripter_switch_frame (HrScripter *self, HrFrame *frame)
{
  HrFrame *left = self->frame;

  self->frame = frame;
  self->shapes = frame->shapes;
  return left;
}

HrFrame *
hr_scripter_open_frame (HrScripter *self, const HrShapes *shapes)
{
  HrPool *pool = self->script->pool;
  HrFrame *frame = hr_pool_new0 (pool, HrFrame, 1);

  *frame = (HrFrame){
    self->frame, shapes, hr_scripter_new_list (self),
    hr_pool_adopt (pool, g_hash_table_new (NULL, NULL), (GDestroyNotify) g_hash_table_unref),
    hr_pool_adopt (pool, g_hash_table_new (NULL, NULL), (GDestroyNotify) g_hash_table_unref)
  };
  hr_scripter_switch_frame (self, frame);
  return frame;
}

static gboolean
is_named (const HrScripter *self, const HrTensor *tensor)
{
  return g_hash_table_lookup (self->makers, tensor->name) ==
         hr_graph_get_node (self->shapes->graph, tensor->producer)->source;
}

/* An arm also has to itself what is only ever rebuilt, and the parts that need its guards. */
static gboolean
belongs_to (const HrScripter *self, const HrFrame *frame, const HrTensor *tensor)
{
  const HrFate *fate = tensor->producer != HR_NONE ? &self->fates[tensor->producer] : NULL;
  const HrSourceNode *source =
      fate != NULL ? hr_graph_get_node (self->shapes->graph, tensor->producer)->source : NULL;

  if (fate == NULL)
    return FALSE;
  if (frame->section == NULL)
    return tensor->producer >= frame->branch->first_node &&
           tensor->producer < frame->branch->end_node;
  return fate->section == frame->section ||
         (fate->is_rebuilt && !fate->is_kept && fate->section == NULL) ||
         (frame->guard != NULL && g_hash_table_contains (self->parted, source) &&
          g_hash_table_contains (self->guarded, source) && !is_named (self, tensor));
}

HrFrame *
hr_scripter_find_frame (HrScripter *self, const HrTensor *tensor)
{
  HrFrame *frame = self->frame;

  for (HrFrame *holder = frame; holder != NULL; holder = holder->parent)
    if (g_hash_table_contains (holder->wholes, tensor))
      return holder;
  while (frame->parent != NULL && !belongs_to (self, frame, tensor))
    frame = frame->parent;
  return frame;
}

static void
hold (HrScripter *self, const HrTensor *tensor, const HrOperand *operand)
{
  g_hash_table_insert (self->frame->wholes, (gpointer) tensor,
                       hr_scripter_new_chunk (self, tensor, operand, 0));
}

HrOperand *
hr_scripter_define (HrScripter *self, const HrTensor *tensor, HrOperandKind kind)
{
  HrOperand *operand =
      hr_scripter_new_operand (self, tensor->dtype, tensor->shape.rank, tensor, NULL);

  operand->kind = kind;
  operand->is_whole = TRUE;
  hold (self, tensor, operand);
  return operand;
}

static void
fail_for (HrScripter *self, const HrNode *node, GError *error)
{
  hr_scripter_fail (self,
                    self->depth > 0
                        ? HR_NONE
                        : GPOINTER_TO_UINT (g_hash_table_lookup (self->parted, node->source)) - 1,
                    error);
}

void
hr_scripter_check_node (HrScripter *self, const HrGraph *graph, const HrNode *node)
{
  GError *error = NULL;

  if (!self->dialect->check_node (graph, node, &error))
    fail_for (self, node, error);
}

static const HrSize *
settle_ranks (const HrSize *reading, gpointer unused)
{
  return reading->op == HR_SIZE_RANK ? hr_size_number (reading->algebra, reading->value) : reading;
}

/* With no original to fall back to, the run has to end where the parts do not hold. */
static void
demand_parts (HrScripter *self, const HrComposite *composite)
{
  const HrSize *demand = hr_shapes_resolve (self->shapes, composite->guard, NULL);

  if (demand->op == HR_SIZE_NUMBER)
    return;
  hr_scripter_need_size (self, demand);
  hr_scripter_add (self, 0, &composite->call, NULL, 0, 0)->demand = demand;
  if (self->script->demander == NULL &&
      !hr_size_is (hr_size_replace (demand, settle_ranks, NULL), TRUE))
    self->script->demander = &composite->call;
}

static gboolean
has_entered (const HrScripter *self, const HrComposite *composite)
{
  for (const HrFrame *frame = self->frame; frame != NULL; frame = frame->parent)
    if (frame->control == composite || g_hash_table_contains (frame->done, composite))
      return TRUE;
  return FALSE;
}

void
hr_scripter_guard_parts (HrScripter *self, const HrNode *node)
{
  for (const HrComposite *composite = node->composite; composite != NULL;
       composite = composite->parent)
    {
      const HrSize *guard = hr_shapes_get_composite_guard (self->shapes, composite);

      if (hr_size_is (guard, TRUE) || has_entered (self, composite) ||
          hr_composite_starts_with (composite, node))
        continue;
      g_hash_table_add (self->frame->done, (gpointer) composite);
      if (self->frame->guard != NULL)
        self->frame->guard = hr_size_and (self->frame->guard, guard);
      else
        demand_parts (self, composite);
    }
}

/* Parts that have guards are written only under them. */
static gboolean
is_passed_through (const HrScripter *self, const HrSourceNode *source)
{
  return self->dialect->keeps_source && source->file_index != HR_NOT_IN_FILE &&
         (!g_hash_table_contains (self->parted, source) ||
          (self->frame->guard == NULL && g_hash_table_contains (self->guarded, source)));
}

/* FALSE unless its elements are expressions that do not come from the tensor itself. */
static gboolean
define_as_sizes (HrScripter *self, const HrTensor *tensor)
{
  const HrSizeList *elements = tensor->shape.rank <= 1 && tensor->dtype == HR_I64
                                   ? hr_shapes_get_elements (self->shapes, tensor)
                                   : NULL;
  HrOperand *list;

  if (elements == NULL || (elements->count > 0 && hr_size_is_reading (elements->items[0]) &&
                           elements->items[0]->tensor == tensor->id))
    return FALSE;
  if (self->frame->guard != NULL)
    self->frame->guard =
        hr_size_and (self->frame->guard, hr_shapes_get_guard (self->shapes, tensor));
  list = hr_scripter_list (self, elements->items, elements->count);
  list->rank = tensor->shape.rank;
  if (self->dialect->keeps_source)
    {
      /* Nodes that pass through find it by its name. */
      list = hr_scripter_op_at (self, 0, "Identity", NULL, list);
      list->tensor = tensor;
      list->is_whole = TRUE;
    }
  hold (self, tensor, list);
  return TRUE;
}

/* A constant that the main graph of the source has no name for. */
static void
define_as_array (HrScripter *self, const HrTensor *tensor)
{
  GError *error = NULL;
  HrArray *array = tensor->stored != NULL ? hr_stored_load (tensor->stored, &error)
                                          : hr_array_ref (tensor->value);

  if (array == NULL)
    hr_scripter_fail (self, HR_NONE, error);
  else
    hr_scripter_define (self, tensor, HR_OPERAND_ARRAY)->array =
        hr_pool_adopt (self->script->pool, array, (GDestroyNotify) hr_array_unref);
}

static void
add_node (HrScripter *self, const HrNode *node)
{
  const HrGraph *graph = self->shapes->graph;
  g_autofree const HrOperand **inputs = g_new0 (const HrOperand *, node->n_inputs + 1);
  HrStatement *statement;

  hr_scripter_check_node (self, graph, node);
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE)
      inputs[i] = hr_scripter_need_whole (self, hr_node_get_input (graph, node, i))->operand;
  statement = hr_scripter_add (self, 0, node, inputs, node->n_inputs, node->n_outputs);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      statement->outputs[i] =
          hr_scripter_define (self, hr_node_get_output (graph, node, i), HR_OPERAND_COMPUTED);
}

static gboolean
go_deeper (HrScripter *self)
{
  if (self->recursion >= MAX_RECURSION)
    hr_scripter_fail (
        self, HR_NONE,
        g_error_new_literal (HR_ERROR, HR_ERROR_LIMIT,
                             _ ("The model’s shape arithmetic is nested too deeply.")));
  self->recursion += self->error == NULL;
  return self->error == NULL;
}

static void
pass_through (HrScripter *self, const HrSourceNode *source)
{
  HrStatement *statement;
  HrNode *node;

  for (const HrFrame *frame = self->frame; frame != NULL; frame = frame->parent)
    if (g_hash_table_contains (frame->done, source))
      return;
  g_hash_table_add (self->frame->done, (gpointer) source);
  for (guint i = 0; i < source->n_inputs; i++)
    hr_scripter_need_name (self, source->inputs[i]);
  for (guint i = 0; i < source->n_attrs; i++)
    for (guint k = 0; source->attrs[i].graph != NULL && k < source->attrs[i].graph->n_captures; k++)
      hr_scripter_need_name (self, source->attrs[i].graph->captures[k]);
  node = hr_pool_new0 (self->script->pool, HrNode, 1);
  node->source = source;
  statement = hr_scripter_add (self, 0, node, NULL, 0, source->n_outputs);
  statement->is_verbatim = TRUE;
  for (guint i = 0; i < source->n_outputs; i++)
    {
      const HrTensor *output = source->outputs[i][0] != '\0'
                                   ? hr_graph_find_tensor (self->shapes->graph, source->outputs[i])
                                   : NULL;

      if (output != NULL)
        statement->outputs[i] = hr_scripter_define (self, output, HR_OPERAND_COMPUTED);
    }
}

/* A sequence is no tensor of the graph, but some node of the source makes it. */
void
hr_scripter_need_name (HrScripter *self, const char *name)
{
  const HrTensor *tensor =
      name[0] != '\0' ? hr_graph_find_tensor (self->shapes->graph, name) : NULL;
  const HrSourceNode *maker = g_hash_table_lookup (self->makers, name);

  if (tensor != NULL &&
      (tensor->producer == HR_NONE ||
       hr_graph_get_node (self->shapes->graph, tensor->producer)->source == maker))
    hr_scripter_need_whole (self, tensor);
  else if (maker != NULL && g_hash_table_contains (self->parted, maker))
    hr_scripter_fail (self, GPOINTER_TO_UINT (g_hash_table_lookup (self->parted, maker)) - 1,
                      g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                   _ ("It lies inside %s, which is exported only as a whole."),
                                   maker->op_type));
  else if (maker != NULL && go_deeper (self))
    {
      pass_through (self, maker);
      self->recursion--;
    }
}

static gboolean
is_result_of (const HrComposite *composite, const HrTensor *tensor, guint *index)
{
  for (*index = 0; *index < composite->call.n_outputs; ++*index)
    if (composite->call.outputs[*index] == tensor->id)
      return TRUE;
  return FALSE;
}

void
hr_scripter_need_source (HrScripter *self, const HrNode *node)
{
  const HrComposite *control = hr_scripter_find_control (self, node);
  guint index;

  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (self->shapes->graph, node, i);

      /* What is written as a whole is written with the part that ends it. */
      if (output != NULL && (is_passed_through (self, node->source)
                                 ? is_named (self, output)
                                 : control == NULL || is_result_of (control, output, &index)))
        hr_scripter_need_whole (self, output);
    }
}

/* Whether it asks for the sizes of a tensor that is not whole here. */
static gboolean
measures_absent (HrScripter *self, const HrNode *node)
{
  const HrTensor *input = hr_node_get_input (self->shapes->graph, node, 0);

  return input != NULL && node->def->elements != NULL && !hr_op_can_run (node->def) &&
         input->kind == HR_TENSOR_ACTIVATION &&
         !g_hash_table_contains (hr_scripter_find_frame (self, input)->wholes, input);
}

static void
make_from_node (HrScripter *self, const HrTensor *tensor, const HrNode *node)
{
  const HrFate *fate = &self->fates[node->id];
  gboolean is_constant = node->n_inputs == 0 && (tensor->stored != NULL || tensor->value != NULL);
  gboolean keeps = is_passed_through (self, node->source);

  if ((!self->dialect->keeps_source || (is_constant && !keeps) ||
       (!(keeps && node->expanded) && measures_absent (self, node))) &&
      define_as_sizes (self, tensor))
    return;
  if (fate->section != NULL && self->frame->parent == NULL)
    hr_scripter_want (self, hr_scripter_define (self, tensor, HR_OPERAND_COMPUTED)->tensor);
  else if (fate->is_chunked && self->frame->guard != NULL)
    {
      hr_scripter_fail (
          self, HR_NONE,
          g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                       _ ("A size has to be read from “%s”, which is then never whole."),
                       tensor->name));
      self->obstacle = node->id;
    }
  else if (keeps)
    pass_through (self, node->source);
  else if (is_constant && tensor->stored != NULL && !self->dialect->keeps_source)
    hr_scripter_define (self, tensor, HR_OPERAND_STORED);
  else if (is_constant && tensor->elements == NULL)
    define_as_array (self, tensor);
  else if (!is_constant)
    add_node (self, node);
}

static void
make (HrScripter *self, const HrTensor *tensor)
{
  const HrNode *node = hr_graph_get_node (self->shapes->graph, tensor->producer);
  const HrFrame *frame = self->frame;
  gboolean is_here = self->fates[node->id].section == NULL || frame->parent != NULL;
  const HrComposite *control = hr_scripter_find_control (self, node);
  guint index;

  if (frame->guard != NULL && frame->control != NULL &&
      is_result_of (frame->control, tensor, &index))
    hold (self, tensor,
          hr_scripter_need_whole (
              self, hr_graph_get_tensor (self->shapes->graph, frame->branch->outputs[index]))
              ->operand);
  else if (is_here && control != NULL && control->n_bodies == 0)
    add_node (self, &control->call);
  else if (is_here && control != NULL)
    hr_scripter_add_control (self, control);
  else
    {
      if (is_here && !is_passed_through (self, node->source))
        hr_scripter_guard_parts (self, node);
      if (!g_hash_table_contains (frame->wholes, tensor))
        make_from_node (self, tensor, node);
    }
}

static void
add_source (HrScripter *self, const HrTensor *tensor)
{
  const HrSourceGraph *source = hr_graph_get_source (self->shapes->graph);
  gboolean is_in_body =
      tensor->stored != NULL && (guintptr) tensor->stored - (guintptr) source->initializers >=
                                    source->n_initializers * sizeof (HrStored);

  if (self->dialect->keeps_source && is_in_body)
    define_as_array (self, tensor);
  else if (self->dialect->keeps_source || !define_as_sizes (self, tensor))
    hr_scripter_define (self, tensor,
                        tensor->stored != NULL ? HR_OPERAND_STORED : HR_OPERAND_COMPUTED);
}

HrChunk *
hr_scripter_need_whole (HrScripter *self, const HrTensor *tensor)
{
  HrFrame *asker, *home;

  tensor = hr_graph_get_tensor (self->shapes->graph, tensor->original);
  home = hr_scripter_find_frame (self, tensor);
  asker = hr_scripter_switch_frame (self, home);
  if (!g_hash_table_contains (home->wholes, tensor) && go_deeper (self))
    {
      (tensor->producer == HR_NONE ? add_source : make) (self, tensor);
      self->recursion--;
    }
  if (!g_hash_table_contains (home->wholes, tensor))
    {
      hr_scripter_fail (self, HR_NONE,
                        g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                     _ ("“%s” is inside a node that is exported only as a whole."),
                                     tensor->name));
      hr_scripter_define (self, tensor, HR_OPERAND_COMPUTED);
    }
  hr_scripter_switch_frame (self, asker);
  if (self->error != NULL && self->culprit == HR_NONE && asker->guard != NULL)
    self->culprit = asker->section->region;
  /* The slices that are taken of it stay in the frame that takes them. */
  if (asker != home)
    hold (self, tensor, ((const HrChunk *) g_hash_table_lookup (home->wholes, tensor))->operand);
  return g_hash_table_lookup (asker->wholes, tensor);
}
