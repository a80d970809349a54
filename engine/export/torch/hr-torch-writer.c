/* Statements and their variables. Python frees a tensor only with its last name, so each variable
 * is reused or deleted after its last reader. */
#include "engine/export/torch/hr-torch-writer.h"

#include "engine/export/torch/hr-torch-checkpoint.h"
#include "engine/search/hr-regions.h"

static const char *const reserved_names[] = {
  "and",  "as",     "assert",   "async",  "await", "break",  "checkpoint", "class",  "continue",
  "def",  "del",    "device",   "elif",   "else",  "except", "finally",    "float",  "for",
  "from", "global", "if",       "import", "in",    "int",    "is",         "lambda", "math",
  "max",  "min",    "nonlocal", "not",    "or",    "pass",   "raise",      "range",  "return",
  "self", "torch",  "try",      "while",  "with",  "yield",
};

static void
add_name (gpointer name, gpointer unused, gpointer names)
{
  g_hash_table_add (names, name);
}

void
hr_torch_writer_init (HrTorchWriter *self, const HrScript *script)
{
  guint n_helpers;
  const HrHelper *helpers = hr_helpers_list (&n_helpers);

  *self =
      (HrTorchWriter){ script,
                       g_string_new (NULL),
                       1,
                       "",
                       g_hash_table_new (NULL, NULL),
                       g_hash_table_new (g_str_hash, g_str_equal),
                       g_hash_table_new (g_str_hash, g_str_equal),
                       g_hash_table_new (NULL, NULL),
                       g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_ptr_array_unref),
                       g_array_new (FALSE, FALSE, sizeof (HrTorchWeight)),
                       g_hash_table_new (g_str_hash, g_str_equal),
                       hr_pool_new () };
  for (gsize i = 0; i < G_N_ELEMENTS (reserved_names); i++)
    g_hash_table_add (self->taken, (gpointer) reserved_names[i]);
  for (guint i = 0; i < n_helpers; i++)
    g_hash_table_add (self->taken, (gpointer) helpers[i].name);
  self->trained = g_hash_table_new (NULL, NULL);
  self->reserved = g_hash_table_new (g_str_hash, g_str_equal);
  g_hash_table_foreach (self->taken, add_name, self->reserved);
  for (guint i = 0; i < script->readings->len; i++)
    {
      const HrSize *size = script->readings->pdata[i];

      if (!g_hash_table_contains (self->readings, size->tensor))
        g_hash_table_insert (self->readings, (gpointer) size->tensor, g_ptr_array_new ());
      g_ptr_array_add (g_hash_table_lookup (self->readings, size->tensor), (gpointer) size);
    }
}

void
hr_torch_writer_clear (HrTorchWriter *self)
{
  g_string_free (self->code, TRUE);
  g_hash_table_unref (self->names);
  g_hash_table_unref (self->taken);
  g_hash_table_unref (self->reserved);
  g_hash_table_unref (self->trained);
  g_hash_table_unref (self->counts);
  g_hash_table_unref (self->helpers);
  g_hash_table_unref (self->readings);
  g_array_unref (self->weights);
  g_hash_table_unref (self->weight_names);
  hr_pool_free (self->pool);
}

static const char *
get_dim_name (const HrTorchWriter *self, const HrSize *size)
{
  const HrSourceGraph *source =
      hr_model_get_graph (hr_graph_get_model (self->script->shapes->graph));

  for (guint i = 0; size->op == HR_SIZE_DIM && i < source->n_inputs; i++)
    {
      const HrValueInfo *input = &source->inputs[i];

      if (g_str_equal (input->name, size->tensor->name) && size->number < input->rank &&
          input->dim_names != NULL && input->dim_names[size->number] != NULL)
        return input->dim_names[size->number];
    }
  return "length";
}

/* Sizes are read from a tensor as soon as it is made, since it may be gone when they are wanted. */
static void
read_sizes (HrTorchWriter *self, const HrOperand *operand)
{
  const GPtrArray *sizes = operand != NULL && operand->is_whole
                               ? g_hash_table_lookup (self->readings, operand->tensor)
                               : NULL;

  for (guint i = 0; sizes != NULL && i < sizes->len; i++)
    {
      const HrSize *size = sizes->pdata[i];
      const char *name = hr_torch_take_name (self, get_dim_name (self, size), TRUE);

      hr_torch_add_line (
          self, size->op == HR_SIZE_DIM ? "%s = %s.shape[%d]" : "%s = int(%s.flatten()[%d])", name,
          hr_torch_tensor (self, operand), (int) size->number);
      g_hash_table_insert (self->names, (gpointer) size, (gpointer) name);
    }
}

static const char *
define (HrTorchWriter *self, const HrOperand *operand)
{
  const HrTensor *tensor = operand->tensor;
  const char *module =
      tensor != NULL && tensor->producer != HR_NONE
          ? hr_graph_get_node (self->script->shapes->graph, tensor->producer)->module
          : NULL;
  gboolean has_own_name =
      tensor != NULL && (module == NULL || (tensor->is_output && operand->is_whole));
  const char *hint = operand->role != NULL ? operand->role
                     : has_own_name
                         ? tensor->name
                         : hr_torch_get_stem (self, module != NULL ? module : self->module);
  const char *name =
      hr_torch_take_name (self, tensor != NULL && tensor->stored != NULL ? "part" : hint, FALSE);

  g_hash_table_insert (self->names, (gpointer) operand, (gpointer) name);
  return name;
}

typedef void (*OperandFunc) (const HrOperand *operand, gpointer data);

static void
foreach_result (const HrStatement *statement, OperandFunc func, gpointer data)
{
  for (guint i = 0; i < statement->n_outputs; i++)
    if (statement->outputs[i] != NULL)
      func (statement->outputs[i], data);
  for (guint i = 0; statement->loop != NULL && i < statement->loop->carries->len; i++)
    func (g_array_index (statement->loop->carries, HrCarry, i).result, data);
  for (guint i = 0; statement->loop != NULL && i < statement->loop->gathers->len; i++)
    func (g_array_index (statement->loop->gathers, HrGather, i).result, data);
}

/* What a loop's body gives back. */
static void
foreach_yield (const HrScriptLoop *loop, OperandFunc func, gpointer data)
{
  for (guint i = 0; i < loop->carries->len; i++)
    func (g_array_index (loop->carries, HrCarry, i).after, data);
  for (guint i = 0; i < loop->gathers->len; i++)
    func (g_array_index (loop->gathers, HrGather, i).piece, data);
}

static void
foreach_read (const HrStatement *statement, OperandFunc func, gpointer data)
{
  for (guint i = 0; i < statement->n_inputs; i++)
    if (statement->inputs[i] != NULL)
      func (statement->inputs[i], data);
  for (guint i = 0; statement->loop != NULL && i < statement->loop->body->len; i++)
    foreach_read (statement->loop->body->pdata[i], func, data);
  if (statement->loop != NULL)
    foreach_yield (statement->loop, func, data);
}

/* The variables of one block. */
typedef struct
{
  HrTorchWriter *writer;
  GHashTable *last_reads; /* by each operand that the block makes: the place of its last reader */
  guint place;            /* from 1; one past the last statement for the block's end */
  GPtrArray *dead;        /* names that are free again, but still hold a tensor */
} Scope;

static void
note_made (const HrOperand *operand, gpointer data)
{
  Scope *scope = data;

  g_hash_table_insert (scope->last_reads, (gpointer) operand, GUINT_TO_POINTER (scope->place));
}

static void
note_read (const HrOperand *operand, gpointer data)
{
  if (g_hash_table_contains (((Scope *) data)->last_reads, operand))
    note_made (operand, data);
}

static void
release_if_done (const HrOperand *operand, gpointer data)
{
  Scope *scope = data;
  gpointer name = g_hash_table_lookup (scope->writer->names, operand);

  if (GPOINTER_TO_UINT (g_hash_table_lookup (scope->last_reads, operand)) != scope->place)
    return;
  g_hash_table_remove (scope->last_reads, operand);
  g_hash_table_remove (scope->writer->taken, name);
  if (!g_ptr_array_find_with_equal_func (scope->dead, name, g_str_equal, NULL))
    g_ptr_array_add (scope->dead, name);
}

static void
read_result_sizes (const HrOperand *operand, gpointer data)
{
  read_sizes (((Scope *) data)->writer, operand);
}

static void
delete_dead (Scope *scope)
{
  const char *list = NULL;

  for (guint i = 0; i < scope->dead->len; i++)
    if (!g_hash_table_contains (scope->writer->taken, scope->dead->pdata[i]))
      list = list != NULL ? hr_torch_format (scope->writer, "%s, %s", list,
                                             (const char *) scope->dead->pdata[i])
                          : scope->dead->pdata[i];
  if (list != NULL)
    hr_torch_add_line (scope->writer, "del %s", list);
  g_ptr_array_set_size (scope->dead, 0);
}

static void
add_op (Scope *scope, const HrStatement *statement)
{
  HrTorchWriter *self = scope->writer;
  gboolean gives_several;
  const char *expression, *targets = NULL;

  if (!g_str_equal (self->module, statement->node->module) && statement->node->module[0] != '\0')
    hr_torch_add_line (self, "# %s", hr_torch_defuse (self, statement->node->module));
  self->module = statement->node->module;
  expression = hr_torch_op (self, statement, &gives_several);
  foreach_read (statement, release_if_done, scope);
  for (guint i = 0; i < statement->n_outputs; i++)
    if (i > 0 && !gives_several)
      g_hash_table_remove (scope->last_reads, statement->outputs[i]);
    else
      {
        const char *name =
            statement->outputs[i] != NULL ? define (self, statement->outputs[i]) : "_";

        targets = i > 0 ? hr_torch_format (self, "%s, %s", targets, name) : name;
      }
  if (gives_several)
    hr_torch_add_line (self, "%s%s = %s[:%u]", targets, statement->n_outputs == 1 ? "," : "",
                       expression, statement->n_outputs);
  else if (!g_str_equal (targets, expression))
    hr_torch_add_line (self, "%s = %s", targets, expression);
}

static void add_block (HrTorchWriter *self, const GPtrArray *statements, const HrScriptLoop *loop);

static void
add_loop (HrTorchWriter *self, const HrScriptLoop *loop)
{
  const HrRegion *region = hr_plan_get_region (self->script->plan, loop->region);
  g_autofree char *axis = hr_region_dup_axis_name (self->script->probes->graphs[0], region, NULL);
  const char *extent = hr_torch_size (self, loop->extent), *size = hr_torch_size (self, loop->size),
             *start, *end;

  hr_torch_add_line (self, "# Region: %s, %s at a time, up to %s", hr_torch_defuse (self, axis),
                     size, hr_torch_defuse (self, region->to));
  for (guint i = 0; i < loop->carries->len; i++)
    {
      const HrCarry *carry = &g_array_index (loop->carries, HrCarry, i);
      const char *initial = hr_torch_tensor (self, carry->initial),
                 *name = define (self, carry->result);

      g_hash_table_insert (self->names, (gpointer) carry->before, (gpointer) name);
      hr_torch_add_line (self, "%s = %s", name, initial);
    }
  for (guint i = 0; i < loop->gathers->len; i++)
    {
      const HrGather *gather = &g_array_index (loop->gathers, HrGather, i);
      const char *dims = self->joins_pieces ? NULL : hr_torch_sizes (self, &gather->dims);

      if (self->joins_pieces)
        hr_torch_add_line (self, "%s = []", define (self, gather->result));
      else
        hr_torch_add_line (self, "%s = torch.empty(%s, dtype=%s, device=device)",
                           define (self, gather->result), dims,
                           hr_torch_dtype (self, gather->result->dtype));
    }
  start = hr_torch_take_name (self, "start", FALSE);
  end = hr_torch_take_name (self, "end", FALSE);
  hr_torch_add_line (self, "for %s in range(0, %s, %s):", start, extent, size);
  self->indent++;
  hr_torch_add_line (self, "%s = min(%s + %s, %s)", end, start, size, extent);
  g_hash_table_insert (self->names, (gpointer) loop->index,
                       (gpointer) hr_torch_format (self, "(%s // %s)", start, size));
  g_hash_table_insert (self->names, (gpointer) loop->start, (gpointer) start);
  g_hash_table_insert (self->names, (gpointer) loop->end, (gpointer) end);
  add_block (self, loop->body, loop);
  self->indent--;
  for (guint i = 0; self->joins_pieces && i < loop->gathers->len; i++)
    {
      const HrGather *gather = &g_array_index (loop->gathers, HrGather, i);
      const char *name = hr_torch_tensor (self, gather->result);

      hr_torch_add_line (self, "%s = torch.cat(%s, %d)", name, name, gather->axis);
    }
  g_hash_table_remove (self->taken, start);
  g_hash_table_remove (self->taken, end);
}

static void
add_yields (HrTorchWriter *self, const HrScriptLoop *loop)
{
  for (guint i = 0; i < loop->carries->len; i++)
    {
      const HrCarry *carry = &g_array_index (loop->carries, HrCarry, i);

      hr_torch_add_line (self, "%s = %s", hr_torch_tensor (self, carry->result),
                         hr_torch_tensor (self, carry->after));
    }
  for (guint i = 0; i < loop->gathers->len; i++)
    {
      const HrGather *gather = &g_array_index (loop->gathers, HrGather, i);
      const char *start = hr_torch_size (self, gather->start),
                 *place = hr_torch_format (self, "%s:%s", start, hr_torch_size (self, gather->end));

      for (int axis = 0; axis < gather->axis; axis++)
        place = hr_torch_format (self, ":, %s", place);
      if (self->joins_pieces)
        hr_torch_add_line (self, "%s.append(%s)", hr_torch_tensor (self, gather->result),
                           hr_torch_tensor (self, gather->piece));
      else
        hr_torch_add_line (self, "%s[%s] = %s", hr_torch_tensor (self, gather->result), place,
                           hr_torch_tensor (self, gather->piece));
    }
}

/* In training each chunk is recomputed by itself, in the innermost loop. */
static gboolean
is_checkpointed (const HrTorchWriter *self, const HrScriptLoop *loop)
{
  for (guint i = 0; i < loop->body->len; i++)
    if (((const HrStatement *) loop->body->pdata[i])->loop != NULL)
      return FALSE;
  return self->training != NULL;
}

/* @loop is NULL for the method's own block. */
static void
add_block (HrTorchWriter *self, const GPtrArray *statements, const HrScriptLoop *loop)
{
  g_autoptr (GHashTable) last_reads = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) dead = g_ptr_array_new ();
  Scope scope = { self, last_reads, 1, dead };
  HrCheckpoint *checkpoint =
      loop != NULL && is_checkpointed (self, loop) ? hr_checkpoint_begin (self) : NULL;
  guint range = 0;

  for (; scope.place <= statements->len; scope.place++)
    {
      foreach_read (statements->pdata[scope.place - 1], note_read, &scope);
      foreach_result (statements->pdata[scope.place - 1], note_made, &scope);
    }
  if (loop != NULL)
    foreach_yield (loop, note_read, &scope);
  else
    g_ptr_array_foreach (self->script->outputs, (GFunc) note_read, &scope);

  for (scope.place = 1; scope.place <= statements->len; scope.place++)
    {
      const HrStatement *statement = statements->pdata[scope.place - 1];
      guint wanted = loop == NULL ? hr_checkpoint_find_range (self, statement, range) : 0;

      if (wanted != range)
        {
          g_clear_pointer (&checkpoint, hr_checkpoint_end);
          checkpoint = wanted != 0 ? hr_checkpoint_begin (self) : NULL;
          range = wanted;
        }
      if (statement->loop == NULL)
        add_op (&scope, statement);
      else
        {
          add_loop (self, statement->loop);
          foreach_read (statement, release_if_done, &scope);
        }
      delete_dead (&scope);
      foreach_result (statement, read_result_sizes, &scope);
      foreach_result (statement, release_if_done, &scope);
      delete_dead (&scope);
    }
  g_clear_pointer (&checkpoint, hr_checkpoint_end);
  if (loop == NULL)
    return;
  add_yields (self, loop);
  foreach_yield (loop, release_if_done, &scope);
  delete_dead (&scope);
}

static void
check_pinned_dims (HrTorchWriter *self, const HrOperand *input)
{
  const HrSourceGraph *source =
      hr_model_get_graph (hr_graph_get_model (self->script->shapes->graph));
  const HrSize *const *dims = hr_shapes_get_dims (self->script->shapes, input->tensor);

  for (guint i = 0; i < source->n_inputs; i++)
    for (int axis = 0;
         g_str_equal (source->inputs[i].name, input->tensor->name) && axis < input->rank; axis++)
      if (dims[axis]->op == HR_SIZE_NUMBER &&
          (source->inputs[i].rank < 0 || source->inputs[i].dims[axis] < 0))
        hr_torch_add_line (self,
                           "assert %s.shape[%d] == %s, \"the export holds for this size only\"",
                           hr_torch_tensor (self, input), axis, hr_torch_size (self, dims[axis]));
}

void
hr_torch_writer_add_forward (HrTorchWriter *self)
{
  const GPtrArray *inputs = self->script->inputs, *outputs = self->script->outputs;
  g_autoptr (GString) list = g_string_new ("self"), types = g_string_new (NULL);

  for (guint i = 0; i < inputs->len; i++)
    g_string_append_printf (list, ", %s: Tensor", define (self, inputs->pdata[i]));
  for (guint i = 0; i < outputs->len; i++)
    g_string_append (types, i > 0 ? ", Tensor" : "Tensor");
  hr_torch_add_line (self,
                     outputs->len > 1 ? "def forward(%s) -> tuple[%s]:" : "def forward(%s) -> %s:",
                     list->str, outputs->len > 0 ? types->str : "None");
  self->indent++;
  hr_torch_add_line (self, "device = %s.device",
                     inputs->len > 0 ? hr_torch_tensor (self, inputs->pdata[0])
                                     : "next(self.buffers(), torch.empty(0))");
  for (guint i = 0; i < inputs->len; i++)
    {
      check_pinned_dims (self, inputs->pdata[i]);
      read_sizes (self, inputs->pdata[i]);
    }
  add_block (self, self->script->body, NULL);
  g_string_truncate (list, 0);
  for (guint i = 0; i < outputs->len; i++)
    g_string_append_printf (list, "%s %s", i > 0 ? "," : "",
                            hr_torch_tensor (self, outputs->pdata[i]));
  hr_torch_add_line (self, "return%s", list->str);
}
