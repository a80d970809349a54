#include "ui/mesh/hr-exchange-list.h"

#include "engine/base/hr-units.h"
#include "engine/shard/hr-exchange.h"

#define N_KINDS (HR_EXCHANGE_SEND + 1)

struct _HrExchangeList
{
  HrPane pane;
  GtkWidget *heading, *list, *rows[N_KINDS], *sizes[N_KINDS];
};

G_DEFINE_FINAL_TYPE (HrExchangeList, hr_exchange_list, HR_TYPE_PANE)

static char *
describe_count (HrExchangeKind kind, guint count)
{
  return g_strdup_printf (
      kind == HR_EXCHANGE_ALL_REDUCE ? ngettext ("%u all-reduce", "%u all-reduces", count)
      : kind == HR_EXCHANGE_REDUCE_SCATTER
          ? ngettext ("%u reduce-scatter", "%u reduce-scatters", count)
      : kind == HR_EXCHANGE_ALL_GATHER ? ngettext ("%u all-gather", "%u all-gathers", count)
      : kind == HR_EXCHANGE_ALL_TO_ALL
          ? ngettext ("%u all-to-all", "%u all-to-alls", count)
          : ngettext ("%u send or receive", "%u sends and receives", count),
      count);
}

static void
update (HrPane *pane)
{
  HrExchangeList *self = HR_EXCHANGE_LIST (pane);
  const HrGraph *graph = hr_pane_get_snapshot (pane)->graph;
  const HrDeviceShare *share = hr_graph_get_share (graph);
  guint counts[N_KINDS] = { 0 };
  guint64 bytes[N_KINDS] = { 0 };

  gtk_widget_set_visible (GTK_WIDGET (self), share != NULL);
  if (share == NULL)
    return;
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrExchange *exchange = hr_node_get_exchange (hr_graph_get_node (graph, id));

      if (exchange == NULL)
        continue;
      counts[exchange->kind]++;
      bytes[exchange->kind] += hr_exchange_get_sent_bytes (exchange);
    }
  hr_text_label_take (self->heading,
                      g_strdup_printf (share->n_exchanges > 0 ? _ ("Sent by Device %u in a Run")
                                                              : _ ("Device %u Exchanges Nothing"),
                                       share->device));
  gtk_widget_set_visible (self->list, share->n_exchanges > 0);
  for (HrExchangeKind kind = HR_EXCHANGE_ALL_REDUCE; kind < N_KINDS; kind++)
    {
      g_autofree char *title = describe_count (kind, counts[kind]);

      g_object_set (self->rows[kind], "title", title, "visible", counts[kind] > 0, NULL);
      hr_text_label_take (self->sizes[kind], hr_format_bytes (bytes[kind]));
    }
}

static void
on_activated (HrExchangeList *self, GtkListBoxRow *row)
{
  const HrGraph *graph = hr_pane_get_snapshot (&self->pane)->graph;
  guint count, n_nodes = hr_graph_get_n_nodes (graph);
  const guint *selected = hr_selection_get_nodes (self->pane.selection, &count);

  for (guint i = 0; i < n_nodes; i++)
    {
      guint id = (i + (count == 1 ? selected[0] + 1 : 0)) % n_nodes;
      const HrExchange *exchange = hr_node_get_exchange (hr_graph_get_node (graph, id));

      if (exchange == NULL || exchange->kind != hr_get_index (row))
        continue;
      hr_selection_select (self->pane.selection, &id, 1, HR_NONE);
      hr_selection_reveal (self->pane.selection);
      return;
    }
}

static void
build (HrPane *pane)
{
  HrExchangeList *self = HR_EXCHANGE_LIST (pane);

  self->heading = hr_append (self, hr_text_label_new ("", "heading"));
  self->list = hr_append (self, hr_boxed_list_new ());
  for (HrExchangeKind kind = HR_EXCHANGE_ALL_REDUCE; kind < N_KINDS; kind++)
    {
      self->rows[kind] = hr_row_new ("", NULL);
      self->sizes[kind] = gtk_label_new (NULL);
      hr_add_classes (self->sizes[kind], "numeric dim-label");
      hr_set_index (self->rows[kind], kind);
      g_object_set (self->rows[kind], "activatable", TRUE, "tooltip-text",
                    _ ("Show the next one in the graph"), NULL);
      adw_action_row_add_suffix (ADW_ACTION_ROW (self->rows[kind]), self->sizes[kind]);
      gtk_list_box_append (GTK_LIST_BOX (self->list), self->rows[kind]);
    }
  g_signal_connect_swapped (self->list, "row-activated", G_CALLBACK (on_activated), self);
}

static void
hr_exchange_list_class_init (HrExchangeListClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_exchange_list_init (HrExchangeList *self)
{
}
