/* The patterns that ONNX Runtime's optimiser makes one kernel of. */
#include "engine/targets/hr-runtime-private.h"

#define MAX_MATCHED 16

/* A pattern is an op and its operands, which Add and Mul may take in either order. `A|B` is either
 * op, and `@Conv` any node that has become that kernel. `_` is anything, `w` a weight, `s` a single
 * weight, and `x` one and the same tensor. Whatever is fused must have no reader outside it. */
#define CENTRED "Sub(x,ReduceMean(x))"
#define ACTIVATION "Relu|LeakyRelu|Sigmoid|Tanh|HardSigmoid|Clip"
#define CUBIC "Add(Tanh(Mul(Add(x,Mul(Pow(x,s),s)),s)),s)"
#define ERF "Add(Erf(Div|Mul(x,s)),s)"
#define DEQUANTISED "DequantizeLinear(_)"

static const struct
{
  const char *pattern;
  const char *kernel;
  gboolean takes_bias;   /* also an Add of a weight that makes `x` */
  gboolean needs_shapes; /* which shape inference must have found */
  gboolean of_matrices;
} fusions[] = {
  { "Add(Mul(Div(" CENTRED ",Sqrt(Add(ReduceMean(Pow(" CENTRED ",s)),s))),w),w)",
    "LayerNormalization" },
  { "Mul(Div(x,Sqrt(Add(ReduceMean(Pow(x,s)),s))),w)", "SimplifiedLayerNormalization" },
  { "Mul(Mul(x,Div(s,Sqrt(Add(ReduceMean(Pow(x,s)),s)))),w)", "SimplifiedLayerNormalization" },
  { "LayerNormalization(Add(Add(_,w),_))", "SkipLayerNormalization", .needs_shapes = TRUE },
  { "LayerNormalization(Add(_,_))", "SkipLayerNormalization", .needs_shapes = TRUE },
  { "Mul(Mul(x," ERF "),s)", "Gelu", TRUE },
  { "Mul(Mul(x,s)," ERF ")", "Gelu", TRUE },
  { "Mul(Mul(x,s)," CUBIC ")", "FastGelu", TRUE },
  { "Mul(Mul(x," CUBIC "),s)", "FastGelu", TRUE },
  { "Gelu(x)", "Gelu", TRUE },
  { "Mul(x,Sigmoid(Mul(x,s)))", "QuickGelu" },
  { "Mul(x,Sigmoid(x))", "QuickGelu" },
  { "MatMul(Mul|Div(_,s),_)", "MatMul" },
  { "MatMul(_,Mul|Div(_,s))", "MatMul" },
  { "Mul|Div(@MatMul,s)", "MatMul" },
  { "Add(MatMul(_,_),_)", "Gemm", .of_matrices = TRUE },
  { "Conv(Pad(_))", "Conv" },
  { "BatchNormalization(@Conv)", "Conv" },
  { "Add|Mul(@Conv,w)", "Conv" },
  { ACTIVATION "(@Conv)", "FusedConv" },
  { ACTIVATION "(@Gemm)", "FusedGemm" },
  { "QuantizeLinear(Conv|MatMul|Gemm|Softmax|Sigmoid|AveragePool|GlobalAveragePool|MaxPool|Reshape|"
    "Transpose|Resize(" DEQUANTISED "))",
    "QLinear" },
  { "QuantizeLinear(Add|Mul|MatMul|Concat(" DEQUANTISED "," DEQUANTISED "))", "QLinear" },
};

typedef struct
{
  guint x;
  guint count;
  const HrNode *nodes[MAX_MATCHED];
} Match;

/* Past one operand of a pattern. */
static const char *
skip_operand (const char *at)
{
  for (int depth = 0; depth > 0 || (*at != ',' && *at != ')'); at++)
    depth += (*at == '(') - (*at == ')');
  return at;
}

/* Whether @pattern starts with @name, or with a choice that has it. */
static gboolean
names_op (const char *pattern, const char *name)
{
  for (gsize length = strlen (name);; pattern += strcspn (pattern, "|") + 1)
    {
      gsize own = strcspn (pattern, "|(,)");

      if (own == length && strncmp (pattern, name, length) == 0)
        return TRUE;
      if (pattern[own] != '|')
        return FALSE;
    }
}

static gboolean match_node (const HrStudy *self, const HrNode *node, const char *pattern,
                            Match *match);

static gboolean
match_operand (const HrStudy *self, const HrNode *reader, guint input, const char *pattern,
               Match *match)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, reader, input);
  const HrNode *node;

  if (tensor == NULL || *pattern == '_')
    return tensor != NULL;
  if (*pattern == 'w' || *pattern == 's')
    return !tensor->from_inputs && (*pattern == 'w' || hr_shape_get_count (&tensor->shape) == 1);
  if (*pattern == 'x')
    return (match->x = match->x == HR_NONE ? tensor->id : match->x) == tensor->id;
  if (!hr_study_is_adjacent (self, reader, input) || match->count == MAX_MATCHED)
    return FALSE;
  node = match->nodes[match->count++] = hr_graph_get_node (self->graph, tensor->producer);
  return !self->habits->nodes[node->id].is_whole && node->outputs[0] == tensor->id &&
         (*pattern == '@' ? names_op (pattern + 1, self->seats[node->id].kernel)
                          : match_node (self, node, pattern, match));
}

static gboolean
match_node (const HrStudy *self, const HrNode *node, const char *pattern, Match *match)
{
  gboolean commutes = node->n_inputs == 2 && names_op ("Add|Mul", node->op_type);
  const Match before = *match;

  for (guint turned = 0; turned <= (guint) commutes && names_op (pattern, node->op_type); turned++)
    {
      const char *at = strchr (pattern, '(');

      *match = before;
      for (guint i = 0; *at != ')' && match_operand (self, node, i ^ turned, at + 1, match); i++)
        at = skip_operand (at + 1);
      if (*at == ')')
        return TRUE;
    }
  return FALSE;
}

static gboolean
is_private (const HrStudy *self, const HrNode *node, const Match *match, const HrNode *root)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, node->outputs[0]);

  for (guint i = 0; i < tensor->n_readers; i++)
    {
      gboolean is_inside = tensor->readers[i] == root->id;

      for (guint k = 0; k < match->count; k++)
        is_inside |= tensor->readers[i] == match->nodes[k]->id;
      if (!is_inside)
        return FALSE;
    }
  return !tensor->is_output;
}

/* The Add that makes `x`. The kernel then needs room for the sum. */
static void
fuse_bias (HrStudy *self, const HrNode *root, const Match *match)
{
  const HrTensor *x = hr_graph_get_tensor (self->graph, match->x);
  const HrNode *add =
      x->kind == HR_TENSOR_ACTIVATION ? hr_graph_get_node (self->graph, x->producer) : NULL;

  if (add == NULL || self->seats[add->id].depth != self->seats[root->id].depth ||
      memcmp (self->seats[add->id].loops, self->seats[root->id].loops, sizeof self->seats->loops) !=
          0 ||
      !match_node (self, add, "Add(_,w)", &(Match){ HR_NONE }) ||
      !is_private (self, add, match, root) || self->habits->nodes[add->id].is_whole)
    return;
  hr_study_fuse (self, add, root);
  self->habits->nodes[root->id].scratch[0] =
      self->target->is_cpu ? (double) hr_tensor_get_bytes (x) : 0;
}

/* A product reads its operands with their last two axes turned. */
static void
fuse_turns (HrStudy *self, const HrNode *node)
{
  for (guint i = 0; i < 2; i++)
    {
      Match match = { HR_NONE };
      HrInts order = match_operand (self, node, i, "Transpose(_)", &match)
                         ? hr_node_get_ints (match.nodes[0], "perm")
                         : (HrInts){ 0 };
      gboolean turns = order.count >= 2 && is_private (self, match.nodes[0], &match, node);

      for (guint axis = 0; turns && axis + 2 < order.count; axis++)
        turns = order.values[axis] == axis;
      if (turns)
        hr_study_fuse (self, match.nodes[0], node);
    }
}

static gboolean
is_of_matrices (const HrStudy *self, const HrNode *product, const HrNode *root)
{
  return hr_node_get_input (self->graph, product, 0)->shape.rank == 2 &&
         hr_node_get_input (self->graph, product, 1)->shape.rank == 2 &&
         hr_shape_equal (&hr_node_get_output (self->graph, product, 0)->shape,
                         &hr_node_get_output (self->graph, root, 0)->shape);
}

void
hr_study_fusions (HrStudy *self, const HrNode *node)
{
  for (gsize i = 0; i < G_N_ELEMENTS (fusions); i++)
    {
      Match match = { HR_NONE };
      gboolean fuses = match_node (self, node, fusions[i].pattern, &match);

      for (guint k = 0; k < match.count && fuses; k++)
        fuses =
            is_private (self, match.nodes[k], &match, node) &&
            (!fusions[i].needs_shapes || self->habits->likenesses[match.nodes[k]->outputs[0]] != 0);
      if (!fuses || (fusions[i].of_matrices && !is_of_matrices (self, match.nodes[0], node)))
        continue;
      for (guint k = 0; k < match.count; k++)
        hr_study_fuse (self, match.nodes[k], node);
      if (fusions[i].takes_bias)
        fuse_bias (self, node, &match);
      self->seats[node->id].kernel = fusions[i].kernel;
    }
  if (g_str_equal (node->op_type, "MatMul"))
    fuse_turns (self, node);
}
