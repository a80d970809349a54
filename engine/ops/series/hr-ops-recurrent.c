/* RNN, GRU and LSTM. One product takes all the inputs to the gates, and then each step is a few
 * small kernels. */
#include "engine/ops/hr-families.h"

#include <math.h>

/* A lowering lists every step's kernels, even to size its scratch. */
#define MAX_STEPS ((gint64) 1 << 17)

enum
{
  IN_X,
  IN_W,
  IN_R,
  IN_BIAS,
  IN_LENGTHS,
  IN_HIDDEN,
  IN_CELL,
  IN_PEEPHOLES
};

typedef struct _Pass Pass;

typedef struct
{
  int n_gates, n_activations, n_states;
  const char *activations[3];
  /* From the gates' inputs at this step to the next states. */
  void (*step) (Pass *pass, const HrView *inputs);
} Cell;

typedef struct
{
  const HrOpDef *def;
  double alpha, beta;
} Activation;

typedef struct
{
  int direction; /* forward, reverse or both */
  gboolean batch_first;
  gint64 hidden;
  double clip;
  Activation activations[2][3];
} Recurrent;

/* One direction of a chunk. The matrices have a row for each item of the batch. */
struct _Pass
{
  HrLowering *lowering;
  const Recurrent *params;
  const Activation *activations;
  HrDtype dtype;
  HrView weights;   /* the recurrent ones, transposed */
  HrView bias;      /* the recurrent one; may be absent */
  HrView peepholes; /* likewise */
  HrView gates;
  HrView range[2];           /* the hidden state's least and greatest value */
  HrView states[2], next[2]; /* hidden, and cell */
};

static gboolean
read_activations (const HrNode *node, const Cell *cell, Recurrent *self, GError **error)
{
  const HrAttr *names = hr_node_find_attr (node, "activations", HR_ATTR_STRINGS);
  const HrAttr *lists[] = { hr_node_find_attr (node, "activation_alpha", HR_ATTR_FLOATS),
                            hr_node_find_attr (node, "activation_beta", HR_ATTR_FLOATS) };
  guint used[2] = { 0 };

  for (guint i = 0; i < 2U * cell->n_activations; i++)
    {
      const char *name = names != NULL && names->count > 0
                             ? names->strings[i % names->count]
                             : cell->activations[i % cell->n_activations];
      Activation *activation = &self->activations[i / cell->n_activations][i % cell->n_activations];
      double parameters[] = { NAN, NAN };
      guint n_parameters;

      activation->def = hr_op_find (NULL, name);
      if (!hr_op_is_activation (activation->def, &n_parameters))
        return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” is not a known value of “%s”"), name,
                        "activations");
      for (guint k = 0; k < MIN (n_parameters, 2); k++)
        if (lists[k] != NULL && used[k] < lists[k]->count)
          parameters[k] = lists[k]->floats[used[k]++];
      activation->alpha = parameters[0];
      activation->beta = parameters[1];
    }
  return TRUE;
}

static gboolean
recurrent_infer (HrInfer *infer, GError **error)
{
  static const char *const directions[] = { "forward", "reverse", "bidirectional", NULL };
  const Cell *cell = infer->node->def->data;
  const HrTensor *input = hr_infer_input (infer, IN_X);
  Recurrent *self = hr_infer_new_params (infer, Recurrent);
  gboolean first = self->batch_first = hr_node_get_int (infer->node, "layout", 0) != 0;
  gint64 steps = input->shape.dims[first];
  gint64 batch = input->shape.dims[!first];
  gint64 hidden = self->hidden = hr_infer_input (infer, IN_R)->shape.dims[2];
  gint64 width = cell->n_gates * hidden;
  gint64 count =
      g_str_equal (hr_node_get_string (infer->node, "direction", ""), directions[2]) ? 2 : 1;
  const HrShape state = { 3, { first ? batch : count, first ? count : batch, hidden } };
  const HrShape expected[] = {
    { 3, { input->shape.dims[0], input->shape.dims[1], input->shape.dims[2] } },
    { 3, { count, width, input->shape.dims[2] } },
    { 3, { count, width, hidden } },
    { 2, { count, 2 * width } },
    { 1, { batch } },
    state,
    state,
    { 2, { count, 3 * hidden } }
  };

  self->clip = hr_node_get_float (infer->node, "clip", INFINITY);
  if (!hr_node_get_choice (infer->node, "direction", directions, &self->direction, error) ||
      !read_activations (infer->node, cell, self, error) ||
      !hr_infer_check_float (infer, IN_X, error) ||
      !hr_infer_check_types (infer, IN_W, IN_LENGTHS, error))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS (expected); i++)
    if (hr_infer_input (infer, i) != NULL &&
        !hr_shape_equal (&hr_infer_input (infer, i)->shape, &expected[i]))
      {
        g_autofree char *text = hr_shape_to_string (&expected[i]);

        return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have the shape %s"),
                        hr_infer_input (infer, i)->name, text);
      }
  if (steps > MAX_STEPS)
    hr_infer_refuse (infer);
  for (int i = 0; i < cell->n_states; i++)
    hr_infer_set_output (infer, 1 + i, input->dtype, &state);
  return hr_infer_set_output (infer, 0, input->dtype,
                              first ? HR_SHAPE (batch, steps, count, hidden)
                                    : HR_SHAPE (steps, count, batch, hidden));
}

static gboolean
rounds_state (const HrNode *node)
{
  return hr_node_get_int (node, HR_ROUNDED_STATE, 0) != 0;
}

static void
recurrent_axes (HrRuleBuilder *rule)
{
  gboolean first = ((const Recurrent *) rule->node->params)->batch_first;
  int batch =
      rounds_state (rule->node)
          ? hr_rule_add_whole (rule, N_ ("%s scales its state by the range of the whole batch."),
                               N_ ("batch"))
          : hr_rule_add (rule, HR_FACTOR_FREE, N_ ("batch"));
  int steps = hr_rule_add_whole (
      rule, N_ ("%s carries its state from step to step along this axis."), N_ ("length"));

  hr_rule_set_input (rule, IN_X, first, steps);
  hr_rule_set_output (rule, 0, first, steps);
  hr_rule_set_input (rule, IN_X, !first, batch);
  hr_rule_set_input (rule, IN_LENGTHS, 0, batch);
  hr_rule_set_output (rule, 0, first ? 0 : 2, batch);
  hr_rule_set_output (
      rule, 0, 3, hr_rule_add_whole (rule, N_ ("%s needs its whole state for each step."), NULL));
  for (guint i = 0; i < 2; i++)
    {
      hr_rule_set_input (rule, IN_HIDDEN + i, !first, batch);
      hr_rule_set_output (rule, 1 + i, !first, batch);
    }
}

static double
recurrent_flops (const HrGraph *graph, const HrNode *node)
{
  const HrShape *in = &hr_node_get_input (graph, node, IN_X)->shape;
  gint64 weights = hr_shape_get_count (&hr_node_get_input (graph, node, IN_W)->shape) +
                   hr_shape_get_count (&hr_node_get_input (graph, node, IN_R)->shape);

  return 2 * (double) hr_shape_get_product (in, 0, 2) * (double) weights;
}

/* The columns of @count gates from gate @first. */
static HrView
get_gates (const Pass *pass, const HrView *view, int first, int count)
{
  return hr_view_part (view, -1, first * pass->params->hidden, count * pass->params->hidden);
}

static HrTerm
read_gate (HrKernel *k, const Pass *pass, const HrView *view, int gate)
{
  HrView part = get_gates (pass, view, gate, 1);

  return hr_expr_input (k, &part, pass->dtype);
}

/* Some gates = @state × their weights + @addend, which may be absent. */
static void
multiply (Pass *pass, const HrView *state, const HrView *addend, int first, int count)
{
  HrView weights = get_gates (pass, &pass->weights, first, count);
  HrView gates = get_gates (pass, &pass->gates, first, count);
  HrView added = hr_view_is_present (addend) ? get_gates (pass, addend, first, count) : *addend;

  hr_lowering_multiply (pass->lowering, state, &weights,
                        hr_view_is_present (addend) ? &added : NULL, &gates, 1, 1);
}

static HrTerm
activate (HrKernel *k, const Pass *pass, int which, HrTerm x)
{
  const Activation *activation = &pass->activations[which];

  if (isfinite (pass->params->clip))
    x = hr_expr_with (k, HR_MAP_MIN, hr_expr_with (k, HR_MAP_MAX, x, -pass->params->clip),
                      pass->params->clip);
  return hr_expr_activate (k, activation->def, x, activation->alpha, activation->beta);
}

/* In place, after adding a peephole's view of @cell, which may be NULL. */
static void
activate_gates (Pass *pass, int which, int first, int count, const HrView *cell)
{
  HrView gates = get_gates (pass, &pass->gates, first, count);
  HrKernel k = hr_expr_start (&gates);
  HrTerm x = hr_expr_input (&k, &gates, pass->dtype);

  if (cell != NULL)
    {
      HrTerm peephole = read_gate (&k, pass, &pass->peepholes, first);

      x = hr_expr_binary (
          &k, HR_MAP_ADD, x,
          hr_expr_binary (&k, HR_MAP_MUL, peephole, hr_expr_input (&k, cell, pass->dtype)));
    }
  activate (&k, pass, which, x);
  hr_lowering_emit (pass->lowering, &k);
}

static void
rnn_step (Pass *pass, const HrView *inputs)
{
  HrKernel k;

  multiply (pass, &pass->states[0], inputs, 0, 1);
  k = hr_expr_start (&pass->next[0]);
  activate (&k, pass, 0, read_gate (&k, pass, &pass->gates, 0));
  hr_lowering_emit (pass->lowering, &k);
}

static gboolean
resets_late (const HrNode *node)
{
  return hr_node_get_int (node, "linear_before_reset", 0) != 0;
}

static void
gru_step (Pass *pass, const HrView *inputs)
{
  enum
  {
    UPDATE,
    RESET,
    CANDIDATE
  };
  gboolean late = resets_late (pass->lowering->node);
  HrKernel k;
  HrTerm value, change;

  multiply (pass, &pass->states[0], inputs, UPDATE, 2);
  activate_gates (pass, 0, UPDATE, 2, NULL);
  if (!late)
    {
      HrView reset = get_gates (pass, &pass->gates, RESET, 1);

      hr_lowering_combine (pass->lowering, HR_MAP_MUL, &reset, &pass->states[0], &pass->next[0]);
    }
  multiply (pass, late ? &pass->states[0] : &pass->next[0], late ? &pass->bias : inputs, CANDIDATE,
            1);

  k = hr_expr_start (&pass->next[0]);
  value = read_gate (&k, pass, &pass->gates, CANDIDATE);
  if (late)
    {
      value = hr_expr_binary (&k, HR_MAP_MUL, value, read_gate (&k, pass, &pass->gates, RESET));
      value = hr_expr_binary (&k, HR_MAP_ADD, value, read_gate (&k, pass, inputs, CANDIDATE));
    }
  value = activate (&k, pass, 1, value);
  change = hr_expr_binary (&k, HR_MAP_SUB, read_gate (&k, pass, &pass->states[0], 0), value);
  hr_expr_binary (
      &k, HR_MAP_ADD, value,
      hr_expr_binary (&k, HR_MAP_MUL, change, read_gate (&k, pass, &pass->gates, UPDATE)));
  hr_lowering_emit (pass->lowering, &k);
}

/* As DynamicQuantizeLinear and its inverse would. The next hidden state's memory holds the result.
 */
static const HrView *
round_state (Pass *pass)
{
  HrKernel k;
  HrTerm low, high, scale, zero, code;

  hr_lowering_reduce (pass->lowering, HR_REDUCE_MIN, 3, &pass->states[0], &pass->range[0]);
  hr_lowering_reduce (pass->lowering, HR_REDUCE_MAX, 3, &pass->states[0], &pass->range[1]);
  k = hr_expr_start (&pass->next[0]);
  low = hr_expr_with (&k, HR_MAP_MIN, hr_expr_input (&k, &pass->range[0], pass->dtype), 0);
  high = hr_expr_with (&k, HR_MAP_MAX, hr_expr_input (&k, &pass->range[1], pass->dtype), 0);
  scale = hr_expr_with (
      &k, HR_MAP_MAX,
      hr_expr_with (&k, HR_MAP_DIV, hr_expr_binary (&k, HR_MAP_SUB, high, low), G_MAXUINT8),
      G_MINFLOAT);
  zero = hr_expr_unary (&k, HR_MAP_ROUND, hr_expr_binary (&k, HR_MAP_DIV, low, scale));
  code = hr_expr_unary (
      &k, HR_MAP_ROUND,
      hr_expr_binary (&k, HR_MAP_DIV, hr_expr_input (&k, &pass->states[0], pass->dtype), scale));
  hr_expr_binary (
      &k, HR_MAP_MUL,
      hr_expr_binary (&k, HR_MAP_MIN, code, hr_expr_with (&k, HR_MAP_ADD, zero, G_MAXUINT8)),
      scale);
  hr_lowering_emit (pass->lowering, &k);
  return &pass->next[0];
}

static void
lstm_step (Pass *pass, const HrView *inputs)
{
  enum
  {
    INPUT,
    OUTPUT,
    FORGET,
    CANDIDATE
  };
  const Activation *last = &pass->activations[2];
  gboolean peeps = hr_view_is_present (&pass->peepholes);
  HrKernel k;
  HrTerm input, value, kept;

  multiply (pass, rounds_state (pass->lowering->node) ? round_state (pass) : &pass->states[0],
            inputs, INPUT, 4);
  activate_gates (pass, 0, INPUT, peeps ? 1 : 3, peeps ? &pass->states[1] : NULL);
  if (peeps)
    activate_gates (pass, 0, FORGET, 1, &pass->states[1]);

  k = hr_expr_start (&pass->next[1]);
  input = read_gate (&k, pass, &pass->gates, INPUT);
  value = hr_expr_binary (&k, HR_MAP_MUL, input,
                          activate (&k, pass, 1, read_gate (&k, pass, &pass->gates, CANDIDATE)));
  if (hr_node_get_int (pass->lowering->node, "input_forget", 0) != 0)
    kept = hr_expr_binary (&k, HR_MAP_SUB, hr_expr_real (&k, pass->dtype, 1), input);
  else
    kept = read_gate (&k, pass, &pass->gates, FORGET);
  hr_expr_binary (&k, HR_MAP_ADD, value,
                  hr_expr_binary (&k, HR_MAP_MUL, kept, read_gate (&k, pass, &pass->states[1], 0)));
  hr_lowering_emit (pass->lowering, &k);

  if (peeps)
    activate_gates (pass, 0, OUTPUT, 1, &pass->next[1]);
  k = hr_expr_start (&pass->next[0]);
  value = hr_expr_activate (&k, last->def, read_gate (&k, pass, &pass->next[1], 0), last->alpha,
                            last->beta);
  hr_expr_binary (&k, HR_MAP_MUL, value, read_gate (&k, pass, &pass->gates, OUTPUT));
  hr_lowering_emit (pass->lowering, &k);
}

/* One direction's part of an operand. Absent if @view is NULL. */
static HrView
get_direction (const HrView *view, int axis, int direction)
{
  HrView part = { NULL };

  if (view != NULL)
    {
      part = *view;
      hr_view_select (&part, axis, direction);
    }
  return part;
}

/* Fills @inputs (steps, batch, gates) with the input's share of every gate, and the biases. */
static void
project_inputs (Pass *pass, int direction, const HrView *bias_sum, const HrView *inputs)
{
  HrLowering *lowering = pass->lowering;
  int n_gates = ((const Cell *) lowering->node->def->data)->n_gates;
  HrView bias = get_direction (hr_lowering_input (lowering, IN_BIAS), 0, direction);
  HrView weights = get_direction (&lowering->in[IN_W], 0, direction);
  HrView x = lowering->in[IN_X];

  if (hr_view_is_present (&bias))
    {
      int n_added = resets_late (lowering->node) ? n_gates - 1 : n_gates;
      HrView own = get_gates (pass, &bias, 0, n_gates);
      HrView sum = get_gates (pass, bias_sum, 0, n_added);
      HrView added = get_gates (pass, &bias, n_gates, n_added);

      pass->bias = get_gates (pass, &bias, n_gates, n_gates);
      hr_lowering_copy (lowering, &own, bias_sum);
      hr_lowering_combine (lowering, HR_MAP_ADD, &sum, &added, &sum);
    }
  if (pass->params->batch_first)
    hr_view_permute (&x, HR_ARRAY (int, 1, 0, 2));
  hr_view_transpose (&weights);
  hr_lowering_multiply (lowering, &x, &weights, hr_view_is_present (&bias) ? bias_sum : NULL,
                        inputs, 1, 1);
}

/* @to = @value for the items that reach @step, and for the rest @other, or 0 if that is NULL. */
static void
copy_running (Pass *pass, gint64 step, const HrView *value, const HrView *other, const HrView *to)
{
  const HrView *lengths = hr_lowering_input (pass->lowering, IN_LENGTHS);
  HrKernel k = hr_expr_start (to);
  HrTerm result = hr_expr_input (&k, value, pass->dtype);

  if (lengths != NULL)
    {
      HrView column = hr_view_along (lengths, 0, 2);
      HrTerm ended =
          hr_expr_with (&k, HR_MAP_LESS_EQUAL, hr_expr_input (&k, &column, HR_I64), (double) step);

      hr_expr_select (&k, ended,
                      other != NULL ? hr_expr_input (&k, other, pass->dtype)
                                    : hr_expr_real (&k, pass->dtype, 0),
                      result);
    }
  hr_lowering_emit (pass->lowering, &k);
}

static void
run_direction (Pass *pass, int direction, const HrView *inputs)
{
  HrLowering *lowering = pass->lowering;
  const Cell *cell = lowering->node->def->data;
  gboolean first = pass->params->batch_first;
  gint64 steps = inputs->shape.dims[0];

  for (int i = 0; i < cell->n_states; i++)
    {
      HrView initial =
          get_direction (hr_lowering_input (lowering, IN_HIDDEN + i), first, direction);

      if (hr_view_is_present (&initial))
        hr_lowering_copy (lowering, &initial, &pass->states[i]);
      else
        hr_lowering_fill (lowering, &pass->states[i], 0);
    }
  for (gint64 i = 0; i < steps; i++)
    {
      gint64 step = direction == 1 || pass->params->direction == 1 ? steps - 1 - i : i;
      HrView now = get_direction (inputs, 0, (int) step);
      HrView out = get_direction (hr_lowering_output (lowering, 0), 1 + first, direction);

      cell->step (pass, &now);
      for (int k = 0; k < cell->n_states; k++)
        copy_running (pass, step, &pass->next[k], &pass->states[k], &pass->states[k]);
      if (!hr_view_is_present (&out))
        continue;
      hr_view_select (&out, first, step);
      copy_running (pass, step, &pass->next[0], NULL, &out);
    }
  for (int i = 0; i < cell->n_states; i++)
    {
      HrView last = get_direction (hr_lowering_output (lowering, 1 + i), first, direction);

      if (hr_view_is_present (&last))
        copy_running (pass, 0, &pass->states[i], NULL, &last);
    }
}

static void
recurrent_lower (HrLowering *lowering)
{
  const Cell *cell = lowering->node->def->data;
  const Recurrent *params = lowering->node->params;
  const HrView *x = &lowering->in[IN_X];
  gint64 batch = x->shape.dims[!params->batch_first];
  gint64 width = cell->n_gates * params->hidden;
  HrView inputs = hr_lowering_take_scratch (
      lowering, x->dtype, HR_SHAPE (x->shape.dims[params->batch_first], batch, width));
  HrView bias_sum = hr_lowering_take_scratch (lowering, x->dtype, HR_SHAPE (width));
  Pass pass = { lowering, params, .dtype = x->dtype,
                .gates = hr_lowering_take_scratch (lowering, x->dtype, HR_SHAPE (batch, width)) };

  for (int i = 0; i < cell->n_states; i++)
    {
      pass.range[i] = hr_lowering_take_scratch (lowering, x->dtype, HR_SHAPE (1, 1));
      pass.states[i] =
          hr_lowering_take_scratch (lowering, x->dtype, HR_SHAPE (batch, params->hidden));
      pass.next[i] =
          hr_lowering_take_scratch (lowering, x->dtype, HR_SHAPE (batch, params->hidden));
    }
  for (int direction = 0; direction < (params->direction == 2 ? 2 : 1); direction++)
    {
      pass.activations = params->activations[direction];
      pass.weights = get_direction (&lowering->in[IN_R], 0, direction);
      pass.peepholes = get_direction (hr_lowering_input (lowering, IN_PEEPHOLES), 0, direction);
      hr_view_transpose (&pass.weights);
      project_inputs (&pass, direction, &bias_sum, &inputs);
      run_direction (&pass, direction, &inputs);
    }
}

#define RECURRENT(op_name, example, ...)                                                           \
  {                                                                                                \
    .name = (op_name), .op_class = HR_OP_CLASS_PRODUCT, .min_inputs = 3, .infer = recurrent_infer, \
    .axes = recurrent_axes, .flops = recurrent_flops, .lower = recurrent_lower,                    \
    .data = &(const Cell){ __VA_ARGS__ }, HR_EXAMPLES (example)                                    \
  }

const HrOpDef hr_ops_recurrent[] = {
  RECURRENT ("RNN",
             "x: f32[5, 4, 3]; w: weight f32[1, 2, 3]; r: weight f32[1, 2, 2]; y, h = RNN(x, w, r, "
             "layout=1)",
             1, 1, 1, { "Tanh" }, rnn_step),
  RECURRENT ("GRU",
             "x: f32[4, 5, 3]; n: i32[5]; w: weight f32[1, 6, 3]; r: weight f32[1, 6, 2]; b: "
             "weight f32[1, 12]; y, h = GRU(x, w, r, b, n)",
             3, 2, 1, { "Sigmoid", "Tanh" }, gru_step),
  RECURRENT ("LSTM",
             "x: f32[4, 5, 3]; s: f32[2, 5, 2]; w: weight f32[2, 8, 3]; r: weight f32[2, 8, 2]; y, "
             "h, c = LSTM(x, w, r, _, _, s, s, direction='bidirectional')",
             4, 3, 2, { "Sigmoid", "Tanh", "Tanh" }, lstm_step),
  { NULL },
};
