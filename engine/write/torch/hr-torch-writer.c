/* Statements and their variables. Python frees a tensor only with its last name, so each variable
 * is reused or deleted after its last reader. */
#include "engine/write/torch/hr-torch-writer.h"

#include "engine/search/hr-regions.h"
#include "engine/write/torch/hr-torch-checkpoint.h"

static const char *const reserved_names[] = {
  "and",    "as",       "assert",   "async",  "await", "break",  "checkpoint", "class",
  "ctypes", "sys",      "continue", "def",    "del",   "device", "elif",       "else",
  "except", "finally",  "float",    "for",    "from",  "global", "if",         "import",
  "in",     "int",      "is",       "lambda", "math",  "max",    "min",        "nonlocal",
  "not",    "or",       "pass",     "raise",  "range", "return", "self",       "torch",
  "bool",   "reversed", "try",      "while",  "with",  "yield",  "ceiling",    "os",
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

  *self = (HrTorchWriter){ script,
                           g_string_new (NULL),
                           1,
                           "",
                           g_hash_table_new (NULL, NULL),
                           g_hash_table_new (g_str_hash, g_str_equal),
                           g_hash_table_new (g_str_hash, g_str_equal),
                           g_hash_table_new (NULL, NULL),
                           g_array_new (FALSE, FALSE, sizeof (HrTorchWeight)),
                           g_hash_table_new (g_str_hash, g_str_equal),
                           g_hash_table_new (g_str_hash, g_str_equal),
                           hr_pool_new () };
  for (gsize i = 0; i < G_N_ELEMENTS (reserved_names); i++)
    g_hash_table_add (self->taken, (gpointer) reserved_names[i]);
  for (guint i = 0; i < n_helpers; i++)
    g_hash_table_add (self->taken, (gpointer) helpers[i].name);
  self->trained = g_hash_table_new (NULL, NULL);
  self->reserved = g_hash_table_new (g_str_hash, g_str_equal);
  g_hash_table_foreach (self->taken, add_name, self->reserved);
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
  g_array_unref (self->weights);
  g_hash_table_unref (self->weight_names);
  g_hash_table_unref (self->keys);
  hr_pool_free (self->pool);
}

static const char *
get_dim_name (const HrTorchWriter *self, const HrSize *size)
{
  const HrSourceGraph *source = hr_graph_get_source (self->script->shapes->graph);

  for (guint i = 0; size->op == HR_SIZE_DIM && i < source->n_inputs; i++)
    {
      const HrValueInfo *input = &source->inputs[i];

      if (g_str_equal (input->name,
                       hr_graph_get_tensor (self->script->reference, size->tensor)->name) &&
          size->number < input->rank && input->dim_names != NULL &&
          input->dim_names[size->number] != NULL)
        return input->dim_names[size->number];
    }
  return "length";
}

/* Sizes are read from a tensor as soon as it is made, since it may be gone when they are wanted. A
 * guard may read past its rank, where an earlier guard fails. */
static void
read_sizes (HrTorchWriter *self, const HrOperand *operand)
{
  for (guint i = 0; operand->readings != NULL && i < operand->readings->len; i++)
    {
      const HrSize *size = operand->readings->pdata[i];
      const char *name = hr_torch_take_name (
          self, size->op == HR_SIZE_RANK ? "rank" : get_dim_name (self, size), TRUE);
      const char *tensor = hr_torch_tensor (self, operand);
      int index = (int) size->number;

      if (size->op == HR_SIZE_RANK)
        hr_torch_add_line (self, "%s = %s.dim()", name, tensor);
      else if (size->op == HR_SIZE_ELEMENT)
        hr_torch_add_line (self, "%s = int(%s.flatten()[%d:%d].sum())", name, tensor, index,
                           index + 1);
      else if (hr_shapes_know_rank (self->script->shapes,
                                    hr_graph_get_tensor (self->script->reference, size->tensor)))
        hr_torch_add_line (self, "%s = %s.shape[%d]", name, tensor, index);
      else
        hr_torch_add_line (self, "%s = math.prod(%s.shape[%d:%d])", name, tensor, index, index + 1);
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

/* What a statement with statements of its own has of them: a loop's body, or one arm. */
typedef struct
{
  const GPtrArray *statements;
  const HrScriptLoop *loop;
  const HrTurns *turns;
  const HrArm *arm;
} Body;

static void
foreach_listed (const GPtrArray *operands, OperandFunc func, gpointer data)
{
  for (guint i = 0; i < operands->len; i++)
    func (operands->pdata[i], data);
}

static const GArray *
get_carries (const HrScriptLoop *loop, const HrTurns *turns)
{
  static const GArray none = { 0 };

  return loop != NULL ? loop->carries : turns != NULL ? turns->carries : &none;
}

static void
foreach_result (const HrStatement *statement, OperandFunc func, gpointer data)
{
  const GArray *carries = get_carries (statement->loop, statement->turns);

  for (guint i = 0; i < statement->n_outputs; i++)
    if (statement->outputs[i] != NULL)
      func (statement->outputs[i], data);
  for (guint i = 0; i < carries->len; i++)
    func (g_array_index (carries, HrCarry, i).result, data);
  for (guint i = 0; statement->loop != NULL && i < statement->loop->gathers->len; i++)
    func (g_array_index (statement->loop->gathers, HrGather, i).result, data);
  for (guint i = 0; statement->turns != NULL && i < statement->turns->scans->len; i++)
    func (g_array_index (statement->turns->scans, HrScan, i).result, data);
  if (statement->fork != NULL)
    foreach_listed (statement->fork->results, func, data);
}

/* What a body gives back. */
static void
foreach_yield (const Body *body, OperandFunc func, gpointer data)
{
  const GArray *carries = get_carries (body->loop, body->turns);

  for (guint i = 0; i < carries->len; i++)
    func (g_array_index (carries, HrCarry, i).after, data);
  for (guint i = 0; body->loop != NULL && i < body->loop->gathers->len; i++)
    func (g_array_index (body->loop->gathers, HrGather, i).piece, data);
  for (guint i = 0; body->turns != NULL && i < body->turns->scans->len; i++)
    func (g_array_index (body->turns->scans, HrScan, i).piece, data);
  if (body->arm != NULL)
    foreach_listed (body->arm->results, func, data);
}

static void foreach_read (const HrStatement *statement, OperandFunc func, gpointer data);

static void
foreach_read_in (const Body *body, OperandFunc func, gpointer data)
{
  for (guint i = 0; i < body->statements->len; i++)
    foreach_read (body->statements->pdata[i], func, data);
  foreach_yield (body, func, data);
}

static void
foreach_read (const HrStatement *statement, OperandFunc func, gpointer data)
{
  const HrTurns *turns = statement->turns;

  for (guint i = 0; i < statement->n_inputs; i++)
    if (statement->inputs[i] != NULL)
      func (statement->inputs[i], data);
  if (statement->loop != NULL)
    foreach_read_in (&(Body){ statement->loop->body, statement->loop }, func, data);
  for (guint i = 0; statement->fork != NULL && i < statement->fork->arms->len; i++)
    {
      const HrArm *arm = &g_array_index (statement->fork->arms, HrArm, i);

      foreach_read_in (&(Body){ arm->body, .arm = arm }, func, data);
    }
  if (turns == NULL)
    return;
  if (turns->count != NULL)
    func (turns->count, data);
  for (guint i = 0; i < turns->carries->len; i++)
    func (g_array_index (turns->carries, HrCarry, i).initial, data);
  for (guint i = 0; i < turns->scans->len; i++)
    func (g_array_index (turns->scans, HrScan, i).empty, data);
  foreach_read_in (&(Body){ turns->body, .turns = turns }, func, data);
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

static void add_block (HrTorchWriter *self, const Body *body, const Scope *outer,
                       const HrFork *fork);

/* What is named in a body that may not run is gone after it. Weights stay. */
typedef struct
{
  GHashTable *names, *taken;
} Saved;

static void
copy_entry (gpointer key, gpointer value, gpointer table)
{
  g_hash_table_insert (table, key, value);
}

static Saved
save_names (HrTorchWriter *self)
{
  Saved saved = { g_hash_table_new (NULL, NULL), g_hash_table_new (g_str_hash, g_str_equal) };

  g_hash_table_foreach (self->names, copy_entry, saved.names);
  g_hash_table_foreach (self->taken, copy_entry, saved.taken);
  return saved;
}

static void
copy_weight (gpointer key, gpointer name, gpointer table)
{
  if (g_str_has_prefix (name, "self."))
    g_hash_table_insert (table, key, name);
}

static void
restore_names (HrTorchWriter *self, Saved saved)
{
  g_hash_table_foreach (self->names, copy_weight, saved.names);
  g_hash_table_unref (self->names);
  g_hash_table_unref (self->taken);
  self->names = saved.names;
  self->taken = saved.taken;
}

static void
add_fork (Scope *scope, const HrStatement *statement)
{
  HrTorchWriter *self = scope->writer;
  const HrFork *fork = statement->fork;
  const HrArm *arms = (const HrArm *) (gpointer) fork->arms->data;
  const char **guards = hr_pool_new0 (self->pool, const char *, fork->arms->len + fork->sizes->len),
             **sizes = guards + fork->arms->len;

  if (fork->purpose != NULL && fork->arms->len > 1)
    hr_torch_add_line (self, "# %s", fork->purpose);
  for (guint i = 0; i + 1 < fork->arms->len; i++)
    guards[i] = hr_torch_size (self, arms[i].guard);
  for (guint i = 0; i < fork->results->len; i++)
    define (self, fork->results->pdata[i]);
  for (guint i = 0; i < fork->sizes->len; i++)
    sizes[i] = hr_torch_take_name (self, "length", TRUE);
  for (guint i = 0; i < fork->arms->len; i++)
    {
      Saved saved = save_names (self);

      if (fork->arms->len > 1)
        hr_torch_add_line (self,
                           i == 0              ? "if %s:"
                           : guards[i] != NULL ? "elif %s:"
                                               : "else:",
                           guards[i]);
      self->indent += fork->arms->len > 1;
      self->module = "";
      add_block (self, &(Body){ arms[i].body, .arm = &arms[i] }, scope, fork);
      for (guint k = 0; k < fork->sizes->len; k++)
        hr_torch_add_line (self, "%s = %s", sizes[k],
                           hr_torch_size (self, arms[i].sizes->pdata[k]));
      self->indent -= fork->arms->len > 1;
      restore_names (self, saved);
    }
  for (guint i = 0; i < fork->sizes->len; i++)
    g_hash_table_insert (self->names, fork->sizes->pdata[i], (gpointer) sizes[i]);
  /* Each arm has deleted what it was the last to read. */
  foreach_read (statement, release_if_done, scope);
  g_ptr_array_set_size (scope->dead, 0);
}

static void
begin_carries (HrTorchWriter *self, const GArray *carries)
{
  for (guint i = 0; i < carries->len; i++)
    {
      const HrCarry *carry = &g_array_index (carries, HrCarry, i);
      const char *initial = hr_torch_tensor (self, carry->initial),
                 *name = define (self, carry->result);

      g_hash_table_insert (self->names, (gpointer) carry->before, (gpointer) name);
      hr_torch_add_line (self, "%s = %s", name, initial);
    }
}

static void
add_turns (HrTorchWriter *self, const HrTurns *turns)
{
  const char *count = turns->count != NULL ? hr_torch_number (self, turns->count) : "2**63", *turn;
  Saved saved;

  begin_carries (self, turns->carries);
  for (guint i = 0; i < turns->scans->len; i++)
    hr_torch_add_line (self, "%s = []",
                       define (self, g_array_index (turns->scans, HrScan, i).result));
  saved = save_names (self);
  turn = hr_torch_take_name (self, "turn", FALSE);
  hr_torch_add_line (self, "for %s in range(%s):", turn, count);
  self->indent++;
  if (turns->stops)
    {
      hr_torch_add_line (self, "if not %s:",
                         hr_torch_tensor (self, g_array_index (turns->carries, HrCarry, 0).before));
      hr_torch_add_line (self, "    break");
    }
  hr_torch_add_line (self, "%s = torch.tensor(%s, device=device)", define (self, turns->index),
                     turn);
  read_sizes (self, turns->index);
  for (guint i = 0; i < turns->carries->len; i++)
    read_sizes (self, g_array_index (turns->carries, HrCarry, i).before);
  add_block (self, &(Body){ turns->body, .turns = turns }, NULL, NULL);
  self->indent--;
  restore_names (self, saved);
  for (guint i = 0; i < turns->scans->len; i++)
    {
      const HrScan *scan = &g_array_index (turns->scans, HrScan, i);
      const char *name = hr_torch_tensor (self, scan->result);

      hr_torch_add_line (self, "%s = torch.stack(%s%s, %d) if %s else %s", name, name,
                         scan->is_reversed ? "[::-1]" : "", (int) scan->axis, name,
                         hr_torch_tensor (self, scan->empty));
    }
}

void
hr_torch_trim_heap (HrTorchWriter *self)
{
  if (!self->trims_heap)
    return;
  g_hash_table_add (self->helpers, (gpointer) hr_helper_find ("trim_heap"));
  hr_torch_add_line (self,
                     self->spare_bytes > 0 ? "trim_heap(device, ceiling)" : "trim_heap(device)");
}

static gboolean is_checkpointed (const HrTorchWriter *self, const HrScriptLoop *loop);

/* A loop that only adds up one number, as a loss does, can give its gradient in the same pass. */
static gboolean
sums_one_number (const HrTorchWriter *self, const HrScriptLoop *loop)
{
  const HrCarry *carry =
      loop->carries->len == 1 ? (const HrCarry *) (gpointer) loop->carries->data : NULL;

  return is_checkpointed (self, loop) && self->n_open_loops == 0 && !self->joins_pieces &&
         carry != NULL && carry->is_sum && carry->result->rank == 0 && loop->gathers->len == 0;
}

static void
add_loop (HrTorchWriter *self, const HrScriptLoop *loop)
{
  const HrRegion *region = hr_plan_get_region (self->script->plan, loop->region);
  g_autofree char *axis = hr_region_dup_axis_name (self->script->reference, region, NULL);
  const char *extent = hr_torch_size (self, loop->extent), *size = hr_torch_size (self, loop->size),
             *start, *end;

  if (self->n_open_loops == 0 && !loop->has_halo)
    hr_torch_trim_heap (self);
  hr_torch_add_line (self, "# Region: %s, %s at a time, up to %s", hr_torch_defuse (self, axis),
                     size, hr_torch_defuse (self, region->to));
  begin_carries (self, loop->carries);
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
  if (sums_one_number (self, loop))
    {
      g_hash_table_add (self->helpers, (gpointer) hr_helper_find ("sum_with_gradients"));
      g_hash_table_add (self->helpers, (gpointer) hr_helper_find ("attach_gradients"));
      hr_torch_add_line (self, "%s = {}",
                         self->early = hr_torch_take_name (self, "gradients", TRUE));
    }
  start = hr_torch_take_name (self, "start", FALSE);
  end = hr_torch_take_name (self, "end", FALSE);
  hr_torch_add_line (self, "for %s in range(0, %s, %s):", start, extent, size);
  self->indent++;
  /* Chunks with halos differ in size, and leave more holes. */
  if (loop->has_halo)
    hr_torch_trim_heap (self);
  hr_torch_add_line (self, "%s = min(%s + %s, %s)", end, start, size, extent);
  g_hash_table_insert (self->names, (gpointer) loop->start, (gpointer) start);
  g_hash_table_insert (self->names, (gpointer) loop->end, (gpointer) end);
  self->n_open_loops++;
  add_block (self, &(Body){ loop->body, loop }, NULL, NULL);
  self->n_open_loops--;
  self->indent--;
  if (self->early != NULL)
    {
      const char *total = hr_torch_tensor (self, g_array_index (loop->carries, HrCarry, 0).result);

      hr_torch_add_line (self, "%s = attach_gradients(%s, %s)", total, total,
                         g_steal_pointer (&self->early));
    }
  for (guint i = 0; self->joins_pieces && i < loop->gathers->len; i++)
    {
      const HrGather *gather = &g_array_index (loop->gathers, HrGather, i);
      const char *name = hr_torch_tensor (self, gather->result);

      hr_torch_add_line (self, "%s = torch.cat(%s, %d)", name, name, gather->axis);
    }
  g_hash_table_remove (self->taken, start);
  g_hash_table_remove (self->taken, end);
}

/* Carried values are set all at once, since one may be another's old value. */
static void
add_yields (HrTorchWriter *self, const Body *body, const HrFork *fork)
{
  const GArray *carries = get_carries (body->loop, body->turns);
  const HrScriptLoop *loop = body->loop;
  const char *targets = "", *values = "";

  for (guint i = 0; body->turns != NULL && i < body->turns->scans->len; i++)
    {
      const HrScan *scan = &g_array_index (body->turns->scans, HrScan, i);

      hr_torch_add_line (self, "%s.append(%s)", hr_torch_tensor (self, scan->result),
                         hr_torch_tensor (self, scan->piece));
    }
  for (guint i = 0; i < (fork != NULL ? fork->results->len : carries->len); i++)
    {
      const HrCarry *carry = fork == NULL ? &g_array_index (carries, HrCarry, i) : NULL;

      targets = hr_torch_format (
          self, "%s%s%s", targets, i > 0 ? ", " : "",
          hr_torch_tensor (self, carry != NULL ? carry->result : fork->results->pdata[i]));
      values = hr_torch_format (
          self, "%s%s%s", values, i > 0 ? ", " : "",
          hr_torch_tensor (self, carry != NULL ? carry->after : body->arm->results->pdata[i]));
    }
  if (*targets != '\0')
    hr_torch_add_line (self, "%s = %s", targets, values);
  for (guint i = 0; loop != NULL && i < loop->gathers->len; i++)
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

static void
add_statement (Scope *scope, const HrStatement *statement)
{
  HrTorchWriter *self = scope->writer;

  if (statement->fork != NULL)
    add_fork (scope, statement);
  else if (statement->demand != NULL)
    {
      hr_torch_add_line (self, "if not (%s):", hr_torch_size (self, statement->demand));
      hr_torch_add_line (self, "    raise ValueError(\"%s %s is not written for these sizes\")",
                         hr_torch_defuse (self, statement->node->op_type),
                         hr_torch_defuse (self, statement->node->source->outputs[0]));
    }
  else if (statement->loop != NULL)
    add_loop (self, statement->loop);
  else if (statement->turns != NULL)
    add_turns (self, statement->turns);
  else
    add_op (scope, statement);
  foreach_read (statement, release_if_done, scope);
  delete_dead (scope);
  foreach_result (statement, read_result_sizes, scope);
  foreach_result (statement, release_if_done, scope);
  delete_dead (scope);
}

static void
add_block (HrTorchWriter *self, const Body *body, const Scope *outer, const HrFork *fork)
{
  g_autoptr (GPtrArray) statements = hr_torch_fuse (self, body->statements);
  gboolean is_main = body->statements == self->script->body;
  g_autoptr (GHashTable) last_reads = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) dead = g_ptr_array_new (), inherited = g_ptr_array_new ();
  Scope scope = { self, last_reads, 0, dead };
  HrCheckpoint *checkpoint = body->loop != NULL && is_checkpointed (self, body->loop)
                                 ? hr_checkpoint_begin (self, self->early)
                                 : NULL;
  GHashTableIter iter;
  gpointer operand, place;
  guint range = 0;

  /* An arm frees what its fork is the last to read, as soon as it can. */
  if (outer != NULL)
    for (g_hash_table_iter_init (&iter, outer->last_reads);
         g_hash_table_iter_next (&iter, &operand, &place);)
      if (GPOINTER_TO_UINT (place) == outer->place &&
          !g_ptr_array_find (fork->results, operand, NULL))
        g_ptr_array_add (inherited, operand);
  foreach_listed (inherited, note_made, &scope);
  for (scope.place = 1; scope.place <= statements->len; scope.place++)
    {
      foreach_read (statements->pdata[scope.place - 1], note_read, &scope);
      foreach_result (statements->pdata[scope.place - 1], note_made, &scope);
    }
  foreach_yield (body, note_read, &scope);
  if (is_main)
    foreach_listed (self->script->outputs, note_read, &scope);

  scope.place = 0;
  foreach_listed (inherited, release_if_done, &scope);
  delete_dead (&scope);
  for (scope.place = 1; scope.place <= statements->len; scope.place++)
    {
      const HrStatement *statement = statements->pdata[scope.place - 1];
      guint wanted = is_main ? hr_checkpoint_find_range (self, statement, range) : 0;

      if (wanted != range)
        {
          g_clear_pointer (&checkpoint, hr_checkpoint_end);
          checkpoint = wanted != 0 ? hr_checkpoint_begin (self, NULL) : NULL;
          range = wanted;
        }
      add_statement (&scope, statement);
    }
  g_clear_pointer (&checkpoint, hr_checkpoint_end);
  add_yields (self, body, fork);
  foreach_yield (body, release_if_done, &scope);
  delete_dead (&scope);
}

/* A runtime refuses other sizes than those that the file fixes, and the code relies on them. */
static void
check_fixed_dims (HrTorchWriter *self, const HrOperand *input)
{
  const HrSize *const *dims = hr_shapes_get_dims (self->script->shapes, input->tensor);
  const char *name = hr_torch_tensor (self, input),
             *differs = hr_torch_format (self, "%s.dim() != %d", name, input->rank), *shape = "";

  if (!hr_shapes_know_rank (self->script->shapes, input->tensor))
    return;
  for (int axis = 0; axis < input->rank; axis++)
    {
      const char *size = dims[axis]->op == HR_SIZE_NUMBER ? hr_torch_size (self, dims[axis]) : NULL;

      if (size != NULL)
        differs = hr_torch_format (self, "%s or %s.shape[%d] != %s", differs, name, axis, size);
      shape = hr_torch_format (self, "%s%s%s", shape, axis > 0 ? ", " : "",
                               size != NULL ? size : "any");
    }
  hr_torch_add_line (self, "if %s:", differs);
  hr_torch_add_line (self, "    raise ValueError(\"%s must have the shape (%s)\")", name, shape);
}

void
hr_torch_writer_add_method (HrTorchWriter *self, const HrScript *script, const char *name)
{
  const GPtrArray *inputs = script->inputs, *outputs = script->outputs;
  g_autoptr (GString) list = g_string_new ("self"), types = g_string_new (NULL);
  const HrScript *own = self->script;

  self->script = script;
  self->indent = 1;
  g_string_append (self->code, self->code->len > 0 ? "\n" : "");
  g_hash_table_remove_all (self->taken);
  g_hash_table_foreach (self->reserved, add_name, self->taken);
  for (guint i = 0; i < inputs->len; i++)
    g_string_append_printf (list, ", %s: Tensor", define (self, inputs->pdata[i]));
  for (guint i = 0; i < outputs->len; i++)
    g_string_append (types, i > 0 ? ", Tensor" : "Tensor");
  hr_torch_add_line (self,
                     outputs->len > 1 ? "def %s(%s) -> tuple[%s]:" : "def %s(%s) -> %s:", name,
                     list->str, outputs->len > 0 ? types->str : "None");
  self->indent++;
  hr_torch_add_line (self, "device = %s.device",
                     inputs->len > 0 ? hr_torch_tensor (self, inputs->pdata[0])
                                     : "next(self.buffers(), torch.empty(0))");
  if (self->spare_bytes > 0)
    {
      g_hash_table_add (self->helpers, (gpointer) hr_helper_find ("trim_heap"));
      hr_torch_add_line (self, "ceiling = trim_heap(device) + %" G_GUINT64_FORMAT,
                         self->spare_bytes);
    }
  for (guint i = 0; i < inputs->len; i++)
    {
      check_fixed_dims (self, inputs->pdata[i]);
      read_sizes (self, inputs->pdata[i]);
    }
  add_block (self, &(Body){ self->script->body }, NULL, NULL);
  g_string_truncate (list, 0);
  for (guint i = 0; i < outputs->len; i++)
    g_string_append_printf (list, "%s %s", i > 0 ? "," : "",
                            hr_torch_tensor (self, outputs->pdata[i]));
  hr_torch_add_line (self, "return%s", list->str);
  self->script = own;
}
