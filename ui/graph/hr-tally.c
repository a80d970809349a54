#include "ui/graph/hr-tally.h"

#include "engine/base/hr-units.h"

typedef struct
{
  HrTallyColumn column;
  int sign;
} Order;

static double
get_key (const HrTallyRow *row, HrTallyColumn column)
{
  const double keys[HR_N_TALLY_COLUMNS] = { row->entry,
                                            row->count,
                                            (double) row->figures.largest.before,
                                            (double) row->figures.peak.before,
                                            row->figures.flops,
                                            (double) row->figures.weights };

  return keys[column];
}

static int
compare_rows (gconstpointer a, gconstpointer b, gpointer data)
{
  const Order *order = data;
  double first = get_key (a, order->column), second = get_key (b, order->column);

  return order->sign * ((first > second) - (first < second));
}

GArray *
hr_tally_new (const HrFigures *figures, HrTallyKind kind, HrTallyColumn column, gboolean falling)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (HrTallyRow));
  g_autoptr (GHashTable) types = g_hash_table_new (g_str_hash, g_str_equal); /* to row + 1 */

  for (guint i = 1; i < hr_outline_get_n_entries (figures->outline); i++)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (figures->outline, i);
      HrTallyRow row = { i, entry->count, figures->entries[i] };
      guint known;

      if (kind == HR_TALLY_MODULES ? !hr_outline_entry_is_group (entry)
                                   : entry->kind != HR_ENTRY_OP)
        continue;
      known = GPOINTER_TO_UINT (g_hash_table_lookup (types, entry->label));
      if (known != 0)
        {
          g_array_index (rows, HrTallyRow, known - 1).count++;
          hr_entry_figures_add (&g_array_index (rows, HrTallyRow, known - 1).figures, &row.figures);
          continue;
        }
      g_array_append_val (rows, row);
      if (kind == HR_TALLY_OP_TYPES)
        g_hash_table_insert (types, (gpointer) entry->label, GUINT_TO_POINTER (rows->len));
    }
  g_array_sort_with_data (rows, compare_rows, &(Order){ column, falling ? -1 : 1 });
  return rows;
}

char *
hr_tally_dup_cell (const HrFigures *figures, HrTallyKind kind, const HrTallyRow *row,
                   HrTallyColumn column)
{
  const char *label = hr_outline_get_entry (figures->outline, row->entry)->label;
  g_autofree char *place = NULL;

  switch (column)
    {
    case HR_TALLY_COUNT:
      return g_strdup_printf ("%u", row->count);
    case HR_TALLY_LARGEST:
      return row->figures.largest.before > 0 ? hr_change_to_string (row->figures.largest)
                                             : g_strdup ("–");
    case HR_TALLY_PEAK:
      return hr_change_to_string (row->figures.peak);
    case HR_TALLY_FLOPS:
      return row->figures.flops > 0 ? hr_figures_format_flops (row->figures.flops) : g_strdup ("–");
    case HR_TALLY_WEIGHTS:
      return row->figures.weights > 0 ? hr_format_bytes (row->figures.weights) : g_strdup ("–");
    default:
      if (kind != HR_TALLY_OPS)
        return kind == HR_TALLY_MODULES ? hr_outline_dup_path (figures->outline, row->entry)
                                        : g_strdup (label);
      place = hr_outline_dup_place (figures->outline, row->entry);
      return g_strconcat (place, place[0] != '\0' ? " › " : "", label, NULL);
    }
}
