#include "ui/graph/hr-card-lines.h"

#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

#define MAX_WEIGHTS 2
#define MAX_ATTRIBUTES 2

/* The first of these that a node has are shown, unless they are all @usual. */
static const struct
{
  const char *name;
  gint64 usual;
} attributes[] = {
  { "strides", 1 },       { "group", 1 },         { "dilations", 1 },    { "perm", G_MININT64 },
  { "axis", G_MININT64 }, { "axes", G_MININT64 }, { "num_heads", 0 },    { "kv_num_heads", 0 },
  { "blocksize", 0 },     { "hidden_size", 0 },   { "bits", 0 },         { "transB", 0 },
  { "mode", 0 },          { "equation", 0 },      { "kernel_shape", 0 },
};

static gboolean
is_worth_showing (const HrAttr *attr, gint64 usual)
{
  for (guint i = 0; i < attr->count && (attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS);
       i++)
    if (attr->ints[i] != usual)
      return TRUE;
  return attr->type == HR_ATTR_STRING && attr->count > 0;
}

static char *
format_attribute (const HrAttr *attr)
{
  GString *text = g_string_new (attr->name);

  for (guint i = 0; i < MIN (attr->count, 2 * HR_MAX_RANK); i++)
    if (attr->type == HR_ATTR_STRING)
      g_string_append_printf (text, " %s", attr->strings[i]);
    else
      g_string_append_printf (text, "%s %" G_GINT64_FORMAT, i > 0 ? "," : "", attr->ints[i]);
  return g_string_free (text, FALSE);
}

/* @lines may be NULL. */
static guint
list_lines (const HrGraph *graph, const HrNode *node, GStrvBuilder *lines)
{
  guint n_weights = 0, n_attributes = 0;

  for (guint i = 0; i < node->n_inputs && n_weights < MAX_WEIGHTS; i++)
    {
      const HrTensor *input = hr_node_get_input (graph, node, i);
      g_autofree char *shape = NULL, *line = NULL;

      if (input == NULL || !hr_node_reads (node, i) || input->shape.rank == 0 ||
          (input->kind != HR_TENSOR_WEIGHT && input->kind != HR_TENSOR_DERIVED))
        continue;
      if (lines != NULL)
        g_strv_builder_add (lines, line = g_strdup_printf (
                                       "%s %s", n_weights > 0 && input->shape.rank == 1 ? "B" : "W",
                                       shape = hr_shape_to_string (&input->shape)));
      n_weights++;
    }
  for (guint k = 0; k < G_N_ELEMENTS (attributes) && n_attributes < MAX_ATTRIBUTES; k++)
    for (const HrAttr *attr = node->attrs; attr != NULL && attr < node->attrs + node->n_attrs;
         attr++)
      if (g_str_equal (attr->name, attributes[k].name) &&
          is_worth_showing (attr, attributes[k].usual) &&
          (n_weights == 0 || !g_str_equal (attr->name, "kernel_shape")))
        {
          g_autofree char *line = lines != NULL ? format_attribute (attr) : NULL;

          if (line != NULL)
            g_strv_builder_add (lines, line);
          n_attributes++;
          break;
        }
  return n_weights + n_attributes;
}

guint
hr_node_count_card_lines (const HrGraph *graph, const HrNode *node)
{
  return list_lines (graph, node, NULL);
}

GStrv
hr_node_dup_card_lines (const HrGraph *graph, const HrNode *node)
{
  g_autoptr (GStrvBuilder) lines = g_strv_builder_new ();

  list_lines (graph, node, lines);
  return g_strv_builder_end (lines);
}
