#include "ui/document/hr-selection.h"

#include <stdlib.h>
#include <string.h>

typedef struct
{
  GArray *nodes; /* rising */
  guint tensor;
} Pick;

struct _HrSelection
{
  GObject parent_instance;
  Pick selected, hovered;
  guint step, region, blocker;
  guint freezes, unannounced;
  GHashTable *traced; /* tensor → axis + 1 */
};

G_DEFINE_FINAL_TYPE (HrSelection, hr_selection, G_TYPE_OBJECT)

static guint changed_signal, reveal_signal;

static int
compare_ids (gconstpointer a, gconstpointer b)
{
  guint left = *(const guint *) a, right = *(const guint *) b;

  return (left > right) - (left < right);
}

/* Returns whether it changed. */
static gboolean
pick_set (Pick *self, const guint *nodes, guint n_nodes, guint tensor)
{
  g_autoptr (GArray) old = self->nodes;
  gboolean same_tensor = self->tensor == tensor;
  guint kept = 0;
  guint *ids;

  self->tensor = tensor;
  self->nodes = g_array_sized_new (FALSE, FALSE, sizeof (guint), n_nodes + 1);
  g_array_append_vals (self->nodes, nodes, n_nodes);
  g_array_sort (self->nodes, compare_ids);
  ids = &g_array_index (self->nodes, guint, 0);
  for (guint i = 0; i < n_nodes; i++)
    if (ids[i] != HR_NONE && (kept == 0 || ids[i] != ids[kept - 1]))
      ids[kept++] = ids[i];
  g_array_set_size (self->nodes, kept);
  return old == NULL || !same_tensor || old->len != kept ||
         memcmp (old->data, ids, kept * sizeof (guint)) != 0;
}

static const guint *
pick_get_nodes (const Pick *self, guint *count)
{
  *count = self->nodes->len;
  return &g_array_index (self->nodes, guint, 0);
}

static gboolean
pick_has (const Pick *self, guint node)
{
  return bsearch (&node, self->nodes->data, self->nodes->len, sizeof (guint), compare_ids) != NULL;
}

static guint
replace (guint *field, guint value, HrSelectionPart part)
{
  guint parts = *field != value ? part : 0;

  *field = value;
  return parts;
}

static void
announce (HrSelection *self, guint parts)
{
  parts |= self->unannounced;
  self->unannounced = self->freezes > 0 ? parts : 0;
  if (parts != 0 && self->freezes == 0)
    g_signal_emit (self, changed_signal, 0, parts);
}

static void
hr_selection_finalize (GObject *object)
{
  HrSelection *self = HR_SELECTION (object);

  g_array_unref (self->selected.nodes);
  g_array_unref (self->hovered.nodes);
  g_hash_table_unref (self->traced);
  G_OBJECT_CLASS (hr_selection_parent_class)->finalize (object);
}

static void
hr_selection_class_init (HrSelectionClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_selection_finalize;
  changed_signal = g_signal_new ("changed", HR_TYPE_SELECTION, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 1, G_TYPE_UINT);
  reveal_signal = g_signal_new ("reveal", HR_TYPE_SELECTION, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                G_TYPE_NONE, 0);
}

static void
hr_selection_init (HrSelection *self)
{
  pick_set (&self->selected, NULL, 0, HR_NONE);
  pick_set (&self->hovered, NULL, 0, HR_NONE);
  self->step = self->region = self->blocker = HR_NONE;
  self->traced = g_hash_table_new (NULL, NULL);
}

HrSelection *
hr_selection_new (void)
{
  return g_object_new (HR_TYPE_SELECTION, NULL);
}

void
hr_selection_clear (HrSelection *self)
{
  hr_selection_set_trace (self, NULL, HR_NONE);
  hr_selection_hover (self, NULL, 0, HR_NONE);
  hr_selection_select (self, NULL, 0, HR_NONE);
}

void
hr_selection_select (HrSelection *self, const guint *nodes, guint n_nodes, guint tensor)
{
  guint parts = pick_set (&self->selected, nodes, n_nodes, tensor) ? HR_SELECTION_NODES : 0;

  parts |= replace (&self->step, HR_NONE, HR_SELECTION_STEP);
  parts |= replace (&self->region, HR_NONE, HR_SELECTION_REGION);
  announce (self, parts);
}

const guint *
hr_selection_get_nodes (HrSelection *self, guint *count)
{
  return pick_get_nodes (&self->selected, count);
}

gboolean
hr_selection_has_node (HrSelection *self, guint node)
{
  return pick_has (&self->selected, node);
}

guint
hr_selection_get_tensor (HrSelection *self)
{
  return self->selected.tensor;
}

void
hr_selection_hover (HrSelection *self, const guint *nodes, guint n_nodes, guint tensor)
{
  if (pick_set (&self->hovered, nodes, n_nodes, tensor))
    announce (self, HR_SELECTION_HOVER);
}

const guint *
hr_selection_get_hovered_nodes (HrSelection *self, guint *count)
{
  return pick_get_nodes (&self->hovered, count);
}

gboolean
hr_selection_is_hovered (HrSelection *self, guint node)
{
  return pick_has (&self->hovered, node);
}

guint
hr_selection_get_hovered_tensor (HrSelection *self)
{
  return self->hovered.tensor;
}

void
hr_selection_set_step (HrSelection *self, guint step)
{
  announce (self, replace (&self->step, step, HR_SELECTION_STEP));
}

guint
hr_selection_get_step (HrSelection *self)
{
  return self->step;
}

void
hr_selection_set_region (HrSelection *self, guint region)
{
  announce (self, replace (&self->region, region, HR_SELECTION_REGION));
}

guint
hr_selection_get_region (HrSelection *self)
{
  return self->region;
}

void
hr_selection_set_trace (HrSelection *self, const GArray *axes, guint blocker)
{
  if (axes == NULL && g_hash_table_size (self->traced) == 0 && blocker == self->blocker)
    return;
  g_hash_table_remove_all (self->traced);
  for (guint i = 0; axes != NULL && i < axes->len; i++)
    {
      const HrTensorAxis *cut = &g_array_index (axes, HrTensorAxis, i);

      g_hash_table_insert (self->traced, GUINT_TO_POINTER (cut->tensor),
                           GINT_TO_POINTER (cut->axis + 1));
    }
  self->blocker = blocker;
  announce (self, HR_SELECTION_TRACE);
}

int
hr_selection_get_traced_axis (HrSelection *self, guint tensor)
{
  return GPOINTER_TO_INT (g_hash_table_lookup (self->traced, GUINT_TO_POINTER (tensor))) - 1;
}

guint
hr_selection_get_blocker (HrSelection *self)
{
  return self->blocker;
}

void
hr_selection_reveal (HrSelection *self)
{
  g_signal_emit (self, reveal_signal, 0);
}

void
hr_selection_freeze (HrSelection *self)
{
  self->freezes++;
}

void
hr_selection_thaw (HrSelection *self)
{
  self->freezes--;
  announce (self, 0);
}
