#include "engine/plan/hr-fingerprint.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/rules/hr-op.h"

/* Plan files hold these hashes, so how they are made must never change. */

#define HASH_START 2166136261u
#define PART_DIGITS 4

enum
{
  PART_TENSORS,
  PART_ATTRIBUTES,
  PART_WEIGHTS,
  N_PARTS
};

typedef struct
{
  const HrSourceNode *node;
  char digits[N_PARTS * PART_DIGITS + 1];
} Mark;

/* FNV-1a. */
static guint32
hash_byte (guint32 hash, guint8 byte)
{
  return (hash ^ byte) * 16777619u;
}

static guint32
hash_text (guint32 hash, const char *text)
{
  for (; *text != '\0'; text++)
    hash = hash_byte (hash, (guint8) *text);
  return hash_byte (hash, 0);
}

static guint32
hash_number (guint32 hash, guint64 number)
{
  for (int shift = 0; shift < 64; shift += 8)
    hash = hash_byte (hash, (guint8) (number >> shift));
  return hash;
}

static guint32
hash_attribute (const HrAttr *attr)
{
  guint32 hash = hash_text (HASH_START, attr->name);

  for (guint i = 0; i < attr->count; i++)
    if (attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS)
      hash = hash_number (hash, (guint64) attr->ints[i]);
    else if (attr->type == HR_ATTR_STRING || attr->type == HR_ATTR_STRINGS)
      hash = hash_text (hash, attr->strings[i]);
    else if (attr->type == HR_ATTR_FLOAT || attr->type == HR_ATTR_FLOATS)
      {
        guint32 bits;

        memcpy (&bits, &attr->floats[i], sizeof bits);
        hash = hash_number (hash, bits);
      }
  return hash;
}

/* @fixed maps each weight's name to its HrStored, and each constant's to NULL. */
static Mark
mark_node (const HrSourceNode *node, GHashTable *fixed)
{
  guint32 parts[N_PARTS] = { hash_text (HASH_START, node->domain), 0, HASH_START };
  Mark mark = { node };

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrStored *weight = NULL;
      gboolean is_fixed =
          g_hash_table_lookup_extended (fixed, node->inputs[i], NULL, (gpointer *) &weight);

      parts[PART_TENSORS] = hash_text (parts[PART_TENSORS], is_fixed ? "" : node->inputs[i]);
      for (int axis = 0; weight != NULL && axis < weight->shape.rank; axis++)
        parts[PART_WEIGHTS] = hash_number (parts[PART_WEIGHTS], (guint64) weight->shape.dims[axis]);
    }
  for (guint i = 0; i < node->n_outputs; i++)
    parts[PART_TENSORS] = hash_text (parts[PART_TENSORS], node->outputs[i]);
  /* A sum, so that their order does not matter. */
  for (guint i = 0; i < node->n_attrs; i++)
    parts[PART_ATTRIBUTES] += hash_attribute (&node->attrs[i]);
  for (gsize part = 0; part < N_PARTS; part++)
    g_snprintf (mark.digits + part * PART_DIGITS, PART_DIGITS + 1, "%04x",
                (parts[part] ^ parts[part] >> 16) & 0xffff);
  return mark;
}

static GArray *
mark_graph (const HrSourceGraph *graph)
{
  g_autoptr (GHashTable) fixed = g_hash_table_new (g_str_hash, g_str_equal);
  GArray *marks = g_array_new (FALSE, FALSE, sizeof (Mark));

  for (guint i = 0; i < graph->n_initializers; i++)
    g_hash_table_insert (fixed, (gpointer) graph->initializers[i].name,
                         (gpointer) &graph->initializers[i]);
  for (guint i = 0; i < graph->n_nodes && !hr_should_stop (NULL); i++)
    {
      const HrSourceNode *node = &graph->nodes[i];
      const HrOpDef *def = hr_op_find (NULL, node->op_type);
      gpointer weight = NULL;

      if (node->n_outputs == 1 &&
          (hr_op_means (def, HR_MEANS_CONSTANT) ||
           (hr_op_means (def, HR_MEANS_COPY) && node->n_inputs == 1 &&
            g_hash_table_lookup_extended (fixed, node->inputs[0], NULL, &weight))))
        g_hash_table_insert (fixed, (gpointer) node->outputs[0], weight);
      else
        {
          Mark mark = mark_node (node, fixed);

          g_array_append_val (marks, mark);
        }
    }
  return marks;
}

char *
hr_fingerprint_new (const HrModel *model)
{
  g_autoptr (GArray) marks = mark_graph (hr_model_get_graph (model));
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < marks->len && !hr_should_stop (NULL); i++)
    {
      const Mark *mark = &g_array_index (marks, Mark, i);

      if (i > 0)
        g_string_append_c (text, ' ');
      g_string_append_uri_escaped (text, mark->node->op_type, NULL, FALSE);
      g_string_append_printf (text, ":%s", mark->digits);
    }
  return g_string_free (text, FALSE);
}

/* Node names can be empty or repeated, so messages name what a node makes. */
static const char *
get_product (const HrSourceNode *node)
{
  return node->n_outputs > 0 ? node->outputs[0] : node->name;
}

static gboolean
part_differs (const char *digits, const Mark *mark, gsize part)
{
  return memcmp (digits + part * PART_DIGITS, mark->digits + part * PART_DIGITS, PART_DIGITS) != 0;
}

/* @mark is NULL past the model's last node. */
static gboolean
check_word (const char *word, gsize length, const Mark *mark, GError **error)
{
  const char *colon = memchr (word, ':', length);
  g_autofree char *op_type = colon != NULL ? g_uri_unescape_segment (word, colon, NULL) : NULL;
  const HrSourceNode *node = mark != NULL ? mark->node : NULL;

  if (op_type == NULL || !g_utf8_validate (op_type, -1, NULL) ||
      word + length - colon != sizeof mark->digits)
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("model.fingerprint is damaged; remove that key to apply the plan unchecked"));
  if (node == NULL)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("this model ends where the plan’s goes on with a %s"), op_type);
  if (!g_str_equal (op_type, node->op_type))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("this model has a %s that makes “%s” where the plan’s has a %s"),
                    node->op_type, get_product (node), op_type);
  if (part_differs (colon + 1, mark, PART_TENSORS))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("the %s that makes “%s” reads or makes other tensors than the plan’s"),
                    op_type, get_product (node));
  if (part_differs (colon + 1, mark, PART_ATTRIBUTES))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("the %s that makes “%s” has other attributes than the plan’s"), op_type,
                    get_product (node));
  if (part_differs (colon + 1, mark, PART_WEIGHTS))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("the %s that makes “%s” has weights of another shape than the plan’s"),
                    op_type, get_product (node));
  return TRUE;
}

gboolean
hr_fingerprint_check (const char *fingerprint, const HrModel *model, GError **error)
{
  g_autoptr (GArray) marks = mark_graph (hr_model_get_graph (model));
  const char *word = fingerprint + strspn (fingerprint, " ");
  const HrSourceNode *extra;
  guint index = 0;

  if (hr_should_stop (error))
    return FALSE;
  for (; *word != '\0'; index++)
    {
      gsize length = strcspn (word, " ");

      if (!check_word (word, length,
                       index < marks->len ? &g_array_index (marks, Mark, index) : NULL, error))
        return FALSE;
      word += length + strspn (word + length, " ");
    }
  if (index == marks->len)
    return TRUE;
  extra = g_array_index (marks, Mark, index).node;
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("this model goes on with a %s that makes “%s” where the plan’s ends"),
                  extra->op_type, get_product (extra));
}
