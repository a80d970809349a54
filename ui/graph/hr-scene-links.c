/* Decides which tensors are drawn as lines between cards, and which as labelled stubs. */
#include "ui/graph/hr-scene-private.h"

/* Distances are in columns of the scene laid out flat. */
#define FAR 28
#define NEAR 2           /* for a tensor that is read all over the model */
#define SHARED_READERS 3 /* such a tensor has as many readers, */
#define SHARED_GAP 30    /* with as many ops from one to the next */
#define MAX_ABREAST 6    /* lines that pass a column side by side */
#define MAX_LINES_IN 24  /* into one card */
#define MAX_STUBS_IN 4   /* likewise; the last one takes all the rest */

typedef struct
{
  guint from, to;
  guint apart; /* a tensor that has a link to itself, or HR_NONE */
  gboolean is_stub;
  guint span;
  GArray *tensors;
} Flow;

typedef struct
{
  HrScene *scene;
  const HrGraph *graph;
  GPtrArray *flows;
  GHashTable *known; /* the flows into the card in hand */
  guint *seen;       /* by tensor: the last card that it was listed for */
  GArray **leaving;  /* by box: the tensors of its outgoing stub, or NULL */
  guint *first_reader;
} Finder;

static guint
hash_flow (gconstpointer data)
{
  const Flow *flow = data;

  return flow->from * 31 + flow->apart;
}

static gboolean
flows_equal (gconstpointer a, gconstpointer b)
{
  return ((const Flow *) a)->from == ((const Flow *) b)->from &&
         ((const Flow *) a)->apart == ((const Flow *) b)->apart;
}

static void
free_flow (gpointer data)
{
  g_array_unref (((Flow *) data)->tensors);
  g_free (data);
}

static gboolean
is_shared (const HrOutline *outline, const HrTensor *tensor)
{
  guint count = 0, last = 0;

  for (guint i = 0; i < tensor->n_readers && count < SHARED_READERS; i++)
    {
      guint place =
          hr_outline_get_entry (outline, hr_outline_find_node (outline, tensor->readers[i]))->first;

      if (count == 0 || place >= last + SHARED_GAP)
        {
          count++;
          last = place;
        }
    }
  return count == SHARED_READERS;
}

static guint
find_source (const HrScene *scene, const HrTensor *tensor)
{
  if (tensor->producer != HR_NONE)
    return hr_scene_find_node (scene, tensor->producer);
  return hr_scene_find_entry (
      scene, hr_outline_find_terminal (scene->outline, tensor->id, HR_ENTRY_INPUT));
}

static void
add_flow (Finder *self, guint box, guint id, gboolean with_constants)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
  Flow key = { find_source (self->scene, tensor), box, HR_NONE }, *flow;

  if (key.from == box || self->seen[id] == box ||
      (key.from == HR_NONE && !with_constants && !hr_tensor_is_transient (tensor)))
    return;
  self->seen[id] = box;
  key.is_stub = key.from == HR_NONE;
  if (key.is_stub || is_shared (self->scene->outline, tensor))
    key.apart = id;
  flow = g_hash_table_lookup (self->known, &key);
  if (flow == NULL)
    {
      flow = g_memdup2 (&key, sizeof key);
      flow->tensors = g_array_new (FALSE, FALSE, sizeof (guint));
      g_hash_table_add (self->known, flow);
      g_ptr_array_add (self->flows, flow);
    }
  g_array_append_val (flow->tensors, id);
}

static void
add_leaving (Finder *self, guint box, guint tensor, guint reader)
{
  GArray **leaving = &self->leaving[box];

  if (*leaving == NULL)
    {
      *leaving = g_array_new (FALSE, FALSE, sizeof (guint));
      self->first_reader[box] = reader;
    }
  if (self->seen[tensor] != HR_NONE)
    g_array_append_val (*leaving, tensor);
  self->seen[tensor] = HR_NONE;
}

static void
list_flows (Finder *self, guint box)
{
  const HrOutline *outline = self->scene->outline;
  guint index = hr_scene_get_box (self->scene, box)->entry, count;
  const HrOutlineEntry *entry = hr_outline_get_entry (outline, index);
  const guint *nodes = hr_outline_get_nodes (outline, index, &count);
  gboolean with_constants =
      !hr_outline_entry_is_group (entry) && hr_outline_has_everything (outline);

  g_hash_table_remove_all (self->known);
  if (entry->kind == HR_ENTRY_OUTPUT)
    add_flow (self, box, entry->id, TRUE);
  for (guint i = 0; i < count; i++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, nodes[i]);

      for (guint k = 0; k < node->n_inputs; k++)
        if (hr_outline_shows_input (outline, node, k))
          add_flow (self, box, node->inputs[k], with_constants);
    }
}

static gboolean
leaves_scene (const HrScene *scene, const HrTensor *tensor)
{
  for (guint i = 0; i < tensor->n_readers; i++)
    if (hr_scene_find_node (scene, tensor->readers[i]) == HR_NONE)
      return TRUE;
  return tensor->is_output &&
         hr_scene_find_entry (scene, hr_outline_find_terminal (scene->outline, tensor->id,
                                                               HR_ENTRY_OUTPUT)) == HR_NONE;
}

static int
compare_span (gconstpointer a, gconstpointer b)
{
  return (int) (*(Flow *const *) a)->span - (int) (*(Flow *const *) b)->span;
}

/* A card with nothing before it sits next to its first reader. */
static guint *
find_columns (const Finder *self)
{
  guint n_boxes = self->scene->boxes->len;
  guint *columns = g_new0 (guint, n_boxes);
  g_autofree guint *latest = g_new0 (guint, n_boxes);

  for (guint i = 0; i < self->flows->len; i++)
    {
      const Flow *flow = self->flows->pdata[i];

      if (!flow->is_stub)
        columns[flow->to] = MAX (columns[flow->to], columns[flow->from] + 1);
    }
  /* Flows are listed by reader, so going back meets every reader before its sources. */
  for (guint i = self->flows->len; i-- > 0;)
    {
      const Flow *flow = self->flows->pdata[i];

      if (!flow->is_stub && columns[flow->from] == 0 &&
          (latest[flow->from] == 0 || columns[flow->to] < latest[flow->from]))
        latest[flow->from] = columns[flow->to];
    }
  for (guint i = 0; i < n_boxes; i++)
    if (latest[i] > 0)
      columns[i] = latest[i] - 1;
  return columns;
}

static gboolean
is_far (const HrScene *scene, const Flow *flow)
{
  if (flow->apart == HR_NONE)
    return flow->span > FAR;
  return flow->span > NEAR ||
         hr_scene_get_box (scene, flow->from)->parent != hr_scene_get_box (scene, flow->to)->parent;
}

/* The shortest flows get their lines first. */
static void
choose_stubs (Finder *self)
{
  guint n_boxes = self->scene->boxes->len;
  g_autofree guint *columns = find_columns (self);
  g_autofree guint *abreast = g_new0 (guint, n_boxes + 1); /* by column */
  g_autofree guint *reach = g_new0 (guint, n_boxes);       /* by box: how far its line goes */
  g_autofree guint *n_lines = g_new0 (guint, n_boxes);
  g_autoptr (GPtrArray) lines = g_ptr_array_new ();

  for (guint i = 0; i < self->flows->len; i++)
    {
      Flow *flow = self->flows->pdata[i];

      if (flow->is_stub)
        continue;
      flow->span = columns[flow->to] - columns[flow->from];
      g_ptr_array_add (lines, flow);
    }
  g_ptr_array_sort (lines, compare_span);
  for (guint i = 0; i < lines->len; i++)
    {
      Flow *flow = lines->pdata[i];
      guint start = MAX (reach[flow->from], columns[flow->from] + 1), end = columns[flow->to];

      flow->is_stub = is_far (self->scene, flow) || n_lines[flow->to] == MAX_LINES_IN;
      for (guint k = start; k < end && !flow->is_stub && flow->span > NEAR; k++)
        flow->is_stub = abreast[k] >= MAX_ABREAST;
      if (flow->is_stub)
        continue;
      for (guint k = start; k < end; k++)
        abreast[k]++;
      reach[flow->from] = end;
      n_lines[flow->to]++;
    }
}

static void
add_link (HrScene *scene, HrLinkKind kind, guint from, guint to, const GArray *tensors)
{
  HrLink link = { kind, from, to, tensors->len,
                  .tensors =
                      hr_pool_dup (scene->pool, tensors->data, tensors->len, sizeof (guint)) };

  g_array_append_val (scene->links, link);
}

static void
add_links_into_cards (Finder *self)
{
  Flow *last_stub = NULL;
  guint n_stubs = 0;

  for (guint i = 0; i < self->flows->len; i++)
    {
      Flow *flow = self->flows->pdata[i];

      if (!flow->is_stub)
        continue;
      for (guint k = 0; k < flow->tensors->len && flow->from != HR_NONE; k++)
        add_leaving (self, flow->from, g_array_index (flow->tensors, guint, k), flow->to);
      n_stubs = last_stub != NULL && last_stub->to == flow->to ? n_stubs + 1 : 1;
      if (n_stubs <= MAX_STUBS_IN)
        last_stub = flow;
      else
        {
          g_array_append_vals (last_stub->tensors, flow->tensors->data, flow->tensors->len);
          g_array_set_size (flow->tensors, 0);
        }
    }
  for (guint i = 0; i < self->flows->len; i++)
    {
      const Flow *flow = self->flows->pdata[i];

      if (flow->tensors->len > 0)
        add_link (self->scene, flow->is_stub ? HR_LINK_INCOMING : HR_LINK_WIRE, flow->from,
                  flow->to, flow->tensors);
    }
}

void
hr_scene_find_links (HrScene *scene, const HrGraph *graph)
{
  g_autoptr (HrPool) scratch = hr_pool_new ();
  g_autoptr (GPtrArray) flows = g_ptr_array_new_with_free_func (free_flow);
  g_autoptr (GHashTable) known = g_hash_table_new (hash_flow, flows_equal);
  guint n_boxes = scene->boxes->len, n_tensors = hr_graph_get_n_tensors (graph);
  Finder self = { scene,
                  graph,
                  flows,
                  known,
                  hr_pool_new0 (scratch, guint, n_tensors),
                  hr_pool_new0 (scratch, GArray *, n_boxes),
                  hr_pool_new0 (scratch, guint, n_boxes) };

  for (guint i = 1; i < n_boxes; i++)
    if (!hr_scene_get_box (scene, i)->is_open)
      list_flows (&self, i);
  choose_stubs (&self);
  add_links_into_cards (&self);
  for (guint i = 0; i < n_tensors; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, i);
      guint source = find_source (scene, tensor);

      if (source != HR_NONE && leaves_scene (scene, tensor))
        add_leaving (&self, source, i, HR_NONE);
    }
  for (guint i = 1; i < n_boxes; i++)
    if (self.leaving[i] != NULL)
      {
        add_link (scene, HR_LINK_OUTGOING, i, self.first_reader[i], self.leaving[i]);
        g_array_unref (self.leaving[i]);
      }
}
