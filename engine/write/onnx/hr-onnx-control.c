/* Loops and forks, as nodes that hold graphs. */
#include "engine/write/onnx/hr-onnx-writer.h"

#include "engine/binder/hr-expansion.h"
#include "engine/read/onnx/hr-onnx-fields.h"

/* The names on a Loop node and on its body, as they are collected. */
typedef struct
{
  HrRope *body;
  GPtrArray *inputs, *outputs;
} LoopNames;

static void
declare (HrRope *graph, guint32 number, const char *name, HrDtype dtype, int rank)
{
  hr_wire_put_message (hr_rope_get_end (graph), number,
                       hr_onnx_encode_info (&(HrValueInfo){ name, dtype, rank }));
}

/* ONNX Runtime keeps a memory pattern for each set of shapes that a body is given, and holds its
 * block in vain for a chunk of another size. So a loop with halos carries an empty tensor, whose
 * shape tells the first and the last turn from the others. */
static void
carry_place (HrOnnxWriter *self, const HrScriptLoop *loop, guint depth, const LoopNames *names)
{
  const HrSize *none = hr_size_number (loop->count->algebra, 0);
  const HrSize *is_last =
      hr_size_less (hr_size_multiply (hr_size_plus (loop->count, -3), loop->size), loop->start);
  const HrSize *shapes[] = { none, none, none,
                             hr_size_choose (is_last, hr_size_plus (none, 1 << 20),
                                             hr_size_plus (none, 1 << 21)) };
  const char *places[2];

  for (guint i = 0; i < 2; i++)
    places[i] =
        hr_onnx_add_simple (self, depth + i, "ConstantOfShape", NULL,
                            HR_NAMES (hr_onnx_name_list (self, &shapes[2 * (gsize) i], 2, 1)),
                            hr_onnx_new_name (self, "place"));
  g_ptr_array_add (names->inputs, (gpointer) places[0]);
  declare (names->body, HR_GRAPH_INPUT, hr_onnx_new_name (self, "place"), HR_F32, -1);
  declare (names->body, HR_GRAPH_OUTPUT, places[1], HR_F32, -1);
  g_ptr_array_add (names->outputs, (gpointer) hr_onnx_new_name (self, "place"));
}

/* A list of one number that no optimiser can know: whether an input's first element is true. */
static const char *
name_unseen (HrOnnxWriter *self, const HrScriptLoop *loop, guint depth)
{
  const HrGraph *graph = self->script->reference;
  const HrSize *zero = hr_size_number (loop->count->algebra, 0);
  const char *name = NULL, *numbers[3];

  for (guint id = 0; id < hr_graph_get_n_tensors (graph) && name == NULL; id++)
    if (hr_graph_get_tensor (graph, id)->kind == HR_TENSOR_INPUT &&
        hr_dtype_get_bits (hr_graph_get_tensor (graph, id)->dtype) >= 32)
      name = hr_graph_get_tensor (graph, id)->name;
  if (name == NULL)
    return hr_onnx_name_size (self, loop->count);
  for (int i = 0; i < 3; i++)
    numbers[i] = hr_onnx_name_size (self, hr_size_plus (zero, i - 1));
  name = hr_onnx_add_simple (self, depth, "Reshape", NULL, HR_NAMES (name, numbers[0]), NULL);
  name = hr_onnx_add_simple (self, depth, "Slice", NULL, HR_NAMES (name, numbers[1], numbers[2]),
                             NULL);
  name = hr_onnx_cast (self, depth, hr_onnx_cast (self, depth, name, HR_BOOL), HR_I64);
  name = hr_onnx_add_simple (self, depth, "Concat", &(HrAttr) HR_INT ("axis", 0),
                             HR_NAMES (name, numbers[1]), NULL);
  return hr_onnx_add_simple (self, depth, "Gather", NULL, HR_NAMES (name, numbers[1]), NULL);
}

/* A scalar would do, but OpenVINO wants one rank in every turn. Carried rows change their number,
 * and it must not see their first: @unseen, or NULL, hides that. */
static const char *
name_initial (HrOnnxWriter *self, guint depth, const HrCarry *carry, const char *unseen)
{
  const HrArray *scalar = carry->initial->kind == HR_OPERAND_ARRAY ? carry->initial->array : NULL;
  HrShape shape = { carry->after->rank };
  const HrSize *ones[HR_MAX_RANK];
  g_autoptr (HrArray) array = NULL;
  const char *name;

  if (scalar == NULL || scalar->shape.rank > 0)
    return hr_onnx_name_operand (self, carry->initial);
  for (int axis = 0; axis < shape.rank; axis++)
    ones[axis] = hr_size_number (self->script->shapes->algebra, shape.dims[axis] = 1);
  array = hr_array_new (scalar->dtype, &shape, NULL);
  memcpy (array->data, scalar->data, scalar->size);
  if (unseen == NULL)
    return hr_onnx_add_constant (self, array);
  name = hr_onnx_name_list (self, ones, (guint) shape.rank, 1);
  name = hr_onnx_add_simple (self, depth, "Add", NULL, HR_NAMES (name, unseen), NULL);
  name = hr_onnx_add_simple (self, depth, "Sub", NULL, HR_NAMES (name, unseen), NULL);
  return hr_onnx_add_simple (self, depth, "Expand", NULL,
                             HR_NAMES (hr_onnx_add_constant (self, array), name), NULL);
}

/* The carried values come first and the stacks last, as Loop wants them. */
static void
add_loop_values (HrOnnxWriter *self, const HrScriptLoop *loop, guint depth, const LoopNames *names)
{
  const char *unseen = loop->carries_rows ? name_unseen (self, loop, depth) : NULL;

  for (guint i = 0; i < loop->carries->len; i++)
    {
      const HrCarry *carry = &g_array_index (loop->carries, HrCarry, i);

      g_ptr_array_add (names->inputs, (gpointer) name_initial (self, depth, carry, unseen));
      declare (names->body, HR_GRAPH_INPUT, hr_onnx_name_operand (self, carry->before),
               carry->before->dtype, -1);
      declare (names->body, HR_GRAPH_OUTPUT, hr_onnx_name_operand (self, carry->after),
               carry->after->dtype, -1);
      g_ptr_array_add (names->outputs, (gpointer) hr_onnx_define (self, carry->result));
    }
  for (guint i = 0; i < loop->gathers->len; i++)
    {
      const HrGather *gather = &g_array_index (loop->gathers, HrGather, i);

      declare (names->body, HR_GRAPH_OUTPUT, hr_onnx_name_operand (self, gather->piece),
               gather->piece->dtype, -1);
      g_ptr_array_add (names->outputs, (gpointer) hr_onnx_define (self, gather->result));
    }
}

/* Takes @head, the node without its graphs, and those. */
static void
end_node_with_graphs (HrOnnxWriter *self, guint depth, GByteArray *head, const char *const *labels,
                      HrRope *const *graphs)
{
  HrRope *node = hr_rope_new ();

  g_byte_array_append (hr_rope_get_end (node), head->data, head->len);
  g_byte_array_unref (head);
  for (guint i = 0; labels[i] != NULL; i++)
    {
      g_autoptr (GByteArray) label = hr_onnx_encode_attr (&(HrAttr){ labels[i], HR_ATTR_GRAPH });
      HrRope *attr = hr_rope_new ();

      g_byte_array_append (hr_rope_get_end (attr), label->data, label->len);
      hr_rope_add_message (attr, HR_ATTRIBUTE_GRAPH, graphs[i]);
      hr_rope_add_message (node, HR_NODE_PROTO_ATTRIBUTE, attr);
    }
  hr_rope_add_message (self->graphs[depth], HR_GRAPH_NODE, node);
}

void
hr_onnx_add_loop (HrOnnxWriter *self, const HrScriptLoop *loop, guint depth)
{
  g_autoptr (GPtrArray) inputs = g_ptr_array_new_null_terminated (4, NULL, TRUE),
                        outputs = g_ptr_array_new_null_terminated (4, NULL, TRUE);
  const char *index = hr_onnx_new_name (self, "chunk"), *going = hr_onnx_new_name (self, "going");
  HrRope *body = self->graphs[depth + 1] = hr_rope_new ();

  g_ptr_array_add (inputs, (gpointer) hr_onnx_name_list (self, &loop->count, 1, 0));
  g_ptr_array_add (inputs, "");
  hr_wire_put_string (
      hr_rope_get_end (body), HR_GRAPH_NAME,
      hr_onnx_new_name (self, hr_plan_get_region (self->script->plan, loop->region)->to));
  declare (body, HR_GRAPH_INPUT, index, HR_I64, 0);
  declare (body, HR_GRAPH_INPUT, going, HR_BOOL, 0);
  declare (body, HR_GRAPH_OUTPUT,
           hr_onnx_add_simple (self, depth + 1, "Identity", NULL, HR_NAMES (going),
                               hr_onnx_new_name (self, "going")),
           HR_BOOL, 0);
  /* Broadcasting makes it a list. A Reshape would hide the length from shape inference, which
   * cannot read an outer graph's constants. */
  hr_onnx_remember (self, loop->start,
                    hr_onnx_add_simple (self, depth + 1, "Mul", NULL,
                                        HR_NAMES (index, hr_onnx_name_size (self, loop->size)),
                                        NULL));
  hr_onnx_writer_add_block (self, loop->body, depth + 1);
  if (loop->has_halo && self->shapes_arena)
    carry_place (self, loop, depth, &(LoopNames){ body, inputs, outputs });
  add_loop_values (self, loop, depth, &(LoopNames){ body, inputs, outputs });
  self->graphs[depth + 1] = NULL;

  end_node_with_graphs (self, depth,
                        hr_onnx_begin_node (self, "Loop", "", (const char *const *) inputs->pdata,
                                            (const char *const *) outputs->pdata),
                        HR_NAMES ("body"), &body);
}

/* A bit for each axis that comes straight from an input's, which shares its name with an earlier
 * one. It gets a name of its own: ONNX Runtime takes buffers of equal names for each other. */
static guint
find_namesakes (const HrShapes *shapes, const HrTensor *tensor)
{
  const HrShapes *guarded = shapes->guarded != NULL ? shapes->guarded : shapes;
  const HrNode *node =
      tensor->producer != HR_NONE ? hr_graph_get_node (shapes->graph, tensor->producer) : NULL;
  guint axes = 0;

  for (guint i = 0; node != NULL && i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (shapes->graph, node, i);

      for (int from = 0; input != NULL && input->producer == HR_NONE && from < input->shape.rank;
           from++)
        {
          const HrSize *size = hr_shapes_get_dims (guarded, input)[from];

          for (int axis = 0;
               size->op == HR_SIZE_DIM && (size->tensor != input->id || size->number != from) &&
               axis < tensor->shape.rank;
               axis++)
            axes |= (guint) (hr_shapes_get_dims (guarded, tensor)[axis] == size) << axis;
        }
    }
  return axes;
}

gboolean
hr_onnx_needs_describing (const HrOnnxWriter *self, const HrTensor *tensor)
{
  return self->script->n_loops > 0 && (find_namesakes (self->script->shapes, tensor) != 0 ||
                                       g_hash_table_contains (self->targets, tensor));
}

GByteArray *
hr_onnx_describe_tensor (const HrOnnxWriter *self, const HrShapes *shapes, const HrTensor *tensor)
{
  const HrSize *const *sizes = hr_shapes_get_dims (shapes, tensor);
  guint namesakes = find_namesakes (shapes, tensor);
  gboolean is_target = g_hash_table_contains (self->targets, tensor);
  gint64 dims[HR_MAX_RANK];
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);

  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      dims[axis] = is_target || sizes[axis]->op == HR_SIZE_NUMBER ? tensor->shape.dims[axis] : -1;
      g_ptr_array_add (names, namesakes >> axis & 1 ? g_strdup_printf ("%s:%d", tensor->name, axis)
                                                    : NULL);
    }
  return hr_onnx_encode_info (
      &(HrValueInfo){ tensor->name, tensor->dtype,
                      is_target || hr_shapes_know_rank (shapes, tensor) ? tensor->shape.rank : -1,
                      dims, (const char **) names->pdata });
}

/* Shape inference loses even the rank at a loop, and a runtime's fusions need it. */
void
hr_onnx_writer_describe (HrOnnxWriter *self, const HrShapes *shapes, GHashTable *described)
{
  for (guint i = 0; i < self->assembled->len; i++)
    {
      const HrTensor *tensor = self->assembled->pdata[i];

      if (tensor->size_kind == HR_SIZE_EXACT && !g_hash_table_contains (described, tensor->name))
        hr_wire_put_message (hr_rope_get_end (self->graphs[0]), HR_GRAPH_VALUE_INFO,
                             hr_onnx_describe_tensor (self, shapes, tensor));
    }
}

/* A graph's output must be a value of its own, and each a different one. The sizes come first, as
 * one list: OpenVINO's rules for shape arithmetic read an If's first output whichever is meant. */
static void
declare_results (HrOnnxWriter *self, const HrArm *arm)
{
  g_autoptr (GHashTable) described = g_hash_table_new (g_str_hash, g_str_equal);

  for (int i = -(arm->sizes->len > 0); i < (int) arm->results->len; i++)
    {
      const HrOperand *result = i >= 0 ? arm->results->pdata[i] : NULL;
      const char *name =
          result != NULL
              ? hr_onnx_name_operand (self, result)
              : hr_onnx_name_list (self, (const HrSize **) arm->sizes->pdata, arm->sizes->len, 1);

      if (!g_hash_table_contains (self->defined, name) ||
          !g_hash_table_add (described, (gpointer) name))
        declare (self->graphs[0], HR_GRAPH_OUTPUT,
                 hr_onnx_add_simple (self, 0, "Identity", NULL, HR_NAMES (name), NULL),
                 result != NULL ? result->dtype : HR_I64, -1);
      else if (g_ptr_array_find (self->assembled, result->tensor, NULL))
        hr_wire_put_message (hr_rope_get_end (self->graphs[0]), HR_GRAPH_OUTPUT,
                             hr_onnx_describe_tensor (self, arm->shapes, result->tensor));
      else
        declare (self->graphs[0], HR_GRAPH_OUTPUT, name, result->dtype, -1);
    }
  hr_onnx_writer_describe (self, arm->shapes, described);
}

static void add_arms (HrOnnxWriter *self, const HrFork *fork, guint first,
                      const char *const *outputs);

/* The graph of one arm, or with @and_later of that and all after it. What it names stays in it. */
static HrRope *
write_arm (HrOnnxWriter *self, const HrFork *fork, guint index, gboolean and_later)
{
  const HrArm *arm = &g_array_index (fork->arms, HrArm, index);
  g_autoptr (GHashTable) defined = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) assembled = g_ptr_array_new (), names = g_ptr_array_new (),
                        lists = g_ptr_array_new ();
  g_autofree const char **outputs = g_new0 (const char *, fork->results->len + 2);
  guint first = fork->sizes->len > 0;
  HrOnnxWriter inner = *self;

  inner.graphs[0] = hr_rope_new ();
  inner.outer = self;
  inner.aliases = hr_onnx_list_outputs (self, arm->results);
  inner.defined = defined;
  inner.assembled = assembled;
  inner.arm_names = names;
  inner.arm_lists = lists;
  hr_wire_put_string (hr_rope_get_end (inner.graphs[0]), HR_GRAPH_NAME,
                      hr_onnx_new_name (&inner, arm->guard != NULL ? "in_chunks" : "whole"));
  if (and_later && arm->guard != NULL)
    {
      for (guint i = 0; i < first + fork->results->len; i++)
        declare (inner.graphs[0], HR_GRAPH_OUTPUT, outputs[i] = hr_onnx_new_name (&inner, "value"),
                 i < first ? HR_I64 : ((const HrOperand *) fork->results->pdata[i - first])->dtype,
                 -1);
      add_arms (&inner, fork, index, outputs);
    }
  else
    {
      hr_onnx_writer_add_block (&inner, arm->body, 0);
      declare_results (&inner, arm);
    }
  for (guint i = 0; i < names->len; i++)
    g_hash_table_remove (self->names, names->pdata[i]);
  for (guint i = 0; i < lists->len; i++)
    g_hash_table_remove (self->lists, lists->pdata[i]);
  self->n_names = inner.n_names;
  return inner.graphs[0];
}

static void
add_arms (HrOnnxWriter *self, const HrFork *fork, guint first, const char *const *outputs)
{
  const char *holds = hr_onnx_cast (
      self, 0, hr_onnx_name_size (self, g_array_index (fork->arms, HrArm, first).guard), HR_BOOL);
  HrRope *graphs[2];

  graphs[0] = write_arm (self, fork, first, FALSE);
  graphs[1] = write_arm (self, fork, first + 1, TRUE);
  end_node_with_graphs (self, 0, hr_onnx_begin_node (self, "If", "", HR_NAMES (holds), outputs),
                        HR_NAMES ("then_branch", "else_branch"), graphs);
}

void
hr_onnx_add_choice (HrOnnxWriter *self, const char *condition, HrRope *const *branches,
                    const char *const *results, const char *output)
{
  for (guint i = 0; i < 2; i++)
    {
      hr_wire_put_string (hr_rope_get_end (branches[i]), HR_GRAPH_NAME,
                          hr_onnx_new_name (self, "branch"));
      declare (branches[i], HR_GRAPH_OUTPUT, results[i], HR_I64, 0);
    }
  end_node_with_graphs (
      self, 0, hr_onnx_begin_node (self, "If", "", HR_NAMES (condition), HR_NAMES (output)),
      HR_NAMES ("then_branch", "else_branch"), branches);
}

/* A Reshape into an output of the model would copy. */
static gboolean
needs_pinning (const HrFork *fork, guint index)
{
  const HrOperand *result = fork->results->pdata[index];

  return g_array_index (fork->arms, HrArm, 0).guard != NULL && result->is_whole &&
         !result->tensor->is_output && result->tensor->kind != HR_TENSOR_CONSTANT;
}

/* OpenVINO may give an If's result up for a later, larger tensor before anything has read it. A
 * Reshape that it cannot see through prevents that. With @guard 0 or 1, it changes nothing. */
static void
pin (HrOnnxWriter *self, const char *value, const HrSize *guard, const HrOperand *result)
{
  const char *shape = hr_onnx_add_simple (self, 0, "Shape", NULL, HR_NAMES (value), NULL);

  shape = hr_onnx_add_simple (self, 0, "Mul", NULL,
                              HR_NAMES (shape, hr_onnx_name_size (self, guard)), NULL);
  hr_onnx_add_simple (self, 0, "Reshape", NULL, HR_NAMES (value, shape),
                      hr_onnx_define (self, result));
}

static const char *
pick_size (HrOnnxWriter *self, const HrFork *fork, const char *list, guint index)
{
  const HrSize *place =
      hr_size_number (((const HrSize *) fork->sizes->pdata[index])->algebra, index);

  return fork->sizes->len == 1
             ? list
             : hr_onnx_add_simple (self, 0, "Gather", NULL,
                                   HR_NAMES (list, hr_onnx_name_size (self, place)), NULL);
}

void
hr_onnx_add_fork (HrOnnxWriter *self, const HrFork *fork)
{
  const HrArm *first = &g_array_index (fork->arms, HrArm, 0);
  g_autofree const char **outputs = g_new0 (const char *, fork->results->len + 2);
  const char **values = outputs + (fork->sizes->len > 0);

  if (fork->sizes->len > 0)
    outputs[0] = hr_onnx_new_name (self, "sizes");
  for (guint i = 0; i < fork->results->len; i++)
    values[i] = needs_pinning (fork, i) ? hr_onnx_new_name (self, "value")
                                        : hr_onnx_name_operand (self, fork->results->pdata[i]);
  if (first->guard != NULL)
    add_arms (self, fork, 0, outputs);
  for (guint i = 0; i < fork->results->len; i++)
    if (needs_pinning (fork, i))
      pin (self, values[i], first->guard, fork->results->pdata[i]);
    else
      hr_onnx_define (self, fork->results->pdata[i]);
  for (guint i = 0; i < fork->sizes->len; i++)
    hr_onnx_remember (self, fork->sizes->pdata[i],
                      first->guard != NULL ? pick_size (self, fork, outputs[0], i)
                                           : hr_onnx_name_size (self, first->sizes->pdata[i]));
}
