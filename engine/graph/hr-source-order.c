/* Dependency order. A node that comes too late moves to just before its first reader. */
#include "engine/base/hr-error.h"
#include "engine/graph/hr-model-builder.h"

/* Stands for the producer of an input, an initializer or a capture. */
#define GIVEN G_MAXUINT

typedef enum
{
  NODE_WAITING,
  NODE_OPEN,
  NODE_PLACED,
} NodeState;

/* A node whose reads are being visited: its inputs (list 0), then each attribute's captures. */
typedef struct
{
  guint node, list, position;
} Frame;

typedef struct
{
  const HrSourceGraph *graph;
  gboolean may_capture;
  GHashTable *producers; /* name → node */
  GPtrArray *captures;
} Sorter;

static const char *
next_read (const HrSourceNode *node, Frame *frame)
{
  for (; frame->list <= node->n_attrs; frame->list++, frame->position = 0)
    {
      const HrSourceGraph *inner = frame->list > 0 ? node->attrs[frame->list - 1].graph : NULL;

      if (frame->list == 0 && frame->position < node->n_inputs)
        return node->inputs[frame->position++];
      if (inner != NULL && frame->position < inner->n_captures)
        return inner->captures[frame->position++];
    }
  return NULL;
}

static gboolean
define (Sorter *self, const char *name, guint producer)
{
  return g_hash_table_insert (self->producers, (gpointer) name, GUINT_TO_POINTER (producer));
}

static gboolean
define_all (Sorter *self, GError **error)
{
  const HrSourceGraph *graph = self->graph;

  for (guint i = 0; i < graph->n_inputs; i++)
    if (!define (self, graph->inputs[i].name, GIVEN))
      return hr_fail (error, HR_ERROR_INVALID, _ ("Two inputs are named “%s”"),
                      graph->inputs[i].name);
  define (self, "", GIVEN);
  for (guint i = 0; i < graph->n_initializers; i++)
    define (self, graph->initializers[i].name, GIVEN);
  for (guint i = 0; i < graph->n_nodes; i++)
    for (guint j = 0; j < graph->nodes[i].n_outputs; j++)
      {
        const char *name = graph->nodes[i].outputs[j];

        if (*name != '\0' && !define (self, name, i))
          return hr_fail (error, HR_ERROR_INVALID,
                          _ ("Two tensors are named “%s”; the second is made by a %s node"), name,
                          graph->nodes[i].op_type);
      }
  return TRUE;
}

static gboolean
find_producer (Sorter *self, const char *name, guint *producer)
{
  gpointer value = GUINT_TO_POINTER (GIVEN);

  if (!g_hash_table_lookup_extended (self->producers, name, NULL, &value))
    {
      if (!self->may_capture)
        return FALSE;
      value = GUINT_TO_POINTER (GIVEN);
      define (self, name, GIVEN);
      g_ptr_array_add (self->captures, (gpointer) name);
    }
  *producer = GPOINTER_TO_UINT (value);
  return TRUE;
}

static gboolean
fail_dangling (const HrSourceNode *node, const char *name, GError **error)
{
  if (*node->name == '\0')
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("A %s node reads the tensor “%s”, which nothing produces"), node->op_type,
                    name);
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("The %s node “%s” reads the tensor “%s”, which nothing produces"),
                  node->op_type, node->name, name);
}

static gboolean
place_nodes (Sorter *self, HrSourceNode *ordered, GError **error)
{
  const HrSourceGraph *graph = self->graph;
  g_autofree guint8 *states = g_new0 (guint8, graph->n_nodes + 1);
  g_autofree Frame *stack = g_new (Frame, graph->n_nodes + 1);
  guint depth = 0;

  for (guint root = 0; root < graph->n_nodes; root++)
    {
      if (states[root] == NODE_WAITING)
        stack[depth++] = (Frame){ .node = root };
      while (depth > 0)
        {
          Frame *frame = &stack[depth - 1];
          const HrSourceNode *node = &graph->nodes[frame->node];
          const char *name = next_read (node, frame);
          guint producer = GIVEN;

          states[frame->node] = name != NULL ? NODE_OPEN : NODE_PLACED;
          if (name == NULL)
            {
              *ordered++ = *node;
              depth--;
            }
          else if (!find_producer (self, name, &producer))
            return fail_dangling (node, name, error);
          else if (producer != GIVEN && states[producer] == NODE_OPEN)
            return hr_fail (error, HR_ERROR_INVALID,
                            _ ("The graph has a cycle: the tensor “%s” depends on itself"), name);
          else if (producer != GIVEN && states[producer] == NODE_WAITING)
            stack[depth++] = (Frame){ .node = producer };
        }
    }
  return TRUE;
}

gboolean
hr_source_graph_order (HrSourceGraph *self, gboolean may_capture, HrPool *pool, GError **error)
{
  g_autoptr (GHashTable) producers = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) captures = g_ptr_array_new ();
  g_autofree HrSourceNode *ordered = g_new (HrSourceNode, self->n_nodes + 1);
  Sorter sorter = { self, may_capture, producers, captures };
  guint producer;

  if (!define_all (&sorter, error) || !place_nodes (&sorter, ordered, error))
    return FALSE;
  for (guint i = 0; i < self->n_outputs; i++)
    if (*self->outputs[i].name == '\0' ||
        !find_producer (&sorter, self->outputs[i].name, &producer))
      return hr_fail (error, HR_ERROR_INVALID, _ ("Nothing produces the output “%s”"),
                      self->outputs[i].name);

  memcpy ((HrSourceNode *) self->nodes, ordered, self->n_nodes * sizeof *ordered);
  self->n_captures = captures->len;
  self->captures = hr_pool_dup (pool, captures->pdata, captures->len, sizeof (char *));
  return TRUE;
}
