/* Cuts a model into blocks: by its modules and repeats where it has them, and else at its waists.
 */
#include "ui/overview/hr-overview.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-pool.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

#define MIN_BLOCKS 3
#define MAX_BLOCKS 11
/* A block with more of the ops than this is opened, if there is room. */
#define MOST_SHARE 0.4
/* Unnamed repeats with fewer of the ops are not worth a stack. */
#define LEAST_STACK_SHARE 0.25
/* A tensor that lives through more ops, and through an eighth of all, does not widen a waist. */
#define SHORT_LIFE 100
/* Products of less work do not give a block its name. */
#define IDLE_FLOPS 1e7

/* A stretch of the outline's order. In a stack it lies in the last repeat, and stands for the same
 * stretch of each. */
typedef struct
{
  guint first, count;
  guint entry;                    /* the group that it is, or HR_NONE */
  const char *label, *last_label; /* the second if it is several; both may be NULL */
  guint stack;                    /* the group of repeats that it is in, or HR_NONE */
  gboolean is_final;
} Piece;

typedef struct
{
  const HrSnapshot *snapshot;
  const HrOutline *outline;
  const guint *order;
  guint n_ops;
  guint *widths; /* by place: the short-lived tensors that cross just before it */
  guint *costly; /* by place: how many costly ops lie before it */
  gint64 *areas; /* by place: that of the next convolution */
  HrPool *pool;
} Cutter;

#define PIECE(pieces, index) (&g_array_index (pieces, Piece, index))

gint64
hr_node_get_picture_area (const HrGraph *graph, const HrNode *node)
{
  const HrTensor *input = node->role == HR_NODE_DATA && node->def->op_class == HR_OP_CLASS_CONV
                              ? hr_node_get_input (graph, node, 0)
                              : NULL;

  return input != NULL ? hr_shape_get_product (&input->shape, 2, input->shape.rank) : 0;
}

const char *
hr_nodes_name_work (const HrSnapshot *snapshot, const guint *nodes, guint count)
{
  const HrNode *main = NULL;
  double flops[HR_N_OP_CLASSES] = { 0 };
  gboolean looks_up = FALSE, attends = FALSE;

  for (guint i = 0; i < count; i++)
    {
      const HrNode *node = hr_graph_get_node (snapshot->graph, nodes[i]);
      HrPurpose purpose = node->n_outputs > 0 && node->outputs[0] != HR_NONE
                              ? snapshot->purposes[node->outputs[0]]
                              : HR_PURPOSE_OTHER;

      if (node->role != HR_NODE_DATA)
        continue;
      if (purpose == HR_PURPOSE_LOGITS)
        return _ ("logits");
      attends |= purpose == HR_PURPOSE_SCORES;
      flops[node->def->op_class] += node->flops;
      looks_up |= node->def->needs[1] == HR_NEED_INDEX &&
                  hr_node_get_input (snapshot->graph, node, 0)->kind == HR_TENSOR_WEIGHT;
      main = main == NULL || node->flops > main->flops ? node : main;
    }
  if (attends)
    return 10 * flops[HR_OP_CLASS_CONV] > flops[HR_OP_CLASS_PRODUCT] ? _ ("convolutions, attention")
                                                                     : _ ("attention");
  if (looks_up && flops[HR_OP_CLASS_CONV] + flops[HR_OP_CLASS_PRODUCT] < IDLE_FLOPS)
    return _ ("embeddings");
  if (count > 1 && flops[HR_OP_CLASS_CONV] + flops[HR_OP_CLASS_PRODUCT] > 0)
    return flops[HR_OP_CLASS_CONV] > flops[HR_OP_CLASS_PRODUCT] ? _ ("convolutions")
                                                                : _ ("linear layers");
  return main == NULL                                   ? ""
         : main->def->op_class == HR_OP_CLASS_NORMALISE ? _ ("normalisation")
                                                        : main->op_type;
}

static void
survey (Cutter *self)
{
  const HrGraph *graph = self->snapshot->graph;
  g_autofree guint *places = g_new0 (guint, hr_graph_get_n_nodes (graph) + 1);

  for (guint i = 0; i < self->n_ops; i++)
    places[self->order[i]] = i;
  for (guint i = self->n_ops; i-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (graph, self->order[i]);
      gint64 area = hr_node_get_picture_area (graph, node);

      self->areas[i] = area > 1 ? area : self->areas[i + 1];
      self->costly[i + 1] = hr_node_is_costly (node);
      for (guint k = 0; k < node->n_outputs && node->role == HR_NODE_DATA; k++)
        {
          const HrTensor *tensor = hr_node_get_output (graph, node, k);
          guint last = i;

          for (guint r = 0; tensor != NULL && r < tensor->n_readers; r++)
            last = MAX (last, places[tensor->readers[r]]);
          if (last > i && last - i <= MAX (SHORT_LIFE, self->n_ops / 8) &&
              self->snapshot->purposes[tensor->id] != HR_PURPOSE_MASK)
            {
              self->widths[i + 1]++;
              self->widths[last + 1]--;
            }
        }
    }
  for (guint i = 0; i < self->n_ops; i++)
    {
      self->widths[i + 1] += self->widths[i];
      self->costly[i + 1] += self->costly[i];
    }
}

static guint
count_costly (const Cutter *self, guint first, guint count)
{
  return self->costly[first + count] - self->costly[first];
}

/* The repeats in a group of them, whose own children may be ranges of them. */
static void
list_repeats (const HrOutline *outline, guint group, GArray *entries)
{
  for (guint i = group + 1; i < hr_outline_get_entry (outline, group)->end;
       i = hr_outline_get_entry (outline, i)->end)
    if (hr_outline_get_entry (outline, i)->kind == HR_ENTRY_REPEATS ||
        strstr (hr_outline_get_entry (outline, i)->label, " … ") != NULL)
      list_repeats (outline, i, entries);
    else
      g_array_append_val (entries, i);
}

/* The last repeat of a group of them; HR_NONE for another group, or if their pictures differ in
 * size. */
static guint
find_last_repeat (const Cutter *self, guint index)
{
  const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, index);
  g_autoptr (GArray) repeats = NULL;
  guint last;

  if (entry->kind != HR_ENTRY_REPEATS && (entry->kind != HR_ENTRY_MODULE || entry->caption == NULL))
    return HR_NONE;
  list_repeats (self->outline, index, repeats = g_array_new (FALSE, FALSE, sizeof (guint)));
  last = g_array_index (repeats, guint, repeats->len - 1);
  return self->areas[entry->first] == self->areas[hr_outline_get_entry (self->outline, last)->first]
             ? last
             : HR_NONE;
}

static Piece
get_piece (const Cutter *self, guint index, guint stack)
{
  const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, index);
  guint last = stack == HR_NONE ? find_last_repeat (self, index) : HR_NONE;

  if (last == HR_NONE)
    return (Piece){ entry->first, entry->count, index, entry->label, NULL, stack };
  entry = hr_outline_get_entry (self->outline, last);
  return (Piece){ entry->first, entry->count, last, NULL, NULL, index };
}

/* The ops that it stands for. */
static double
weigh (const Cutter *self, const Piece *piece)
{
  const HrOutlineEntry *stack =
      piece->stack != HR_NONE ? hr_outline_get_entry (self->outline, piece->stack) : NULL;
  guint last = piece->stack;

  if (stack == NULL)
    return piece->count;
  while (last == piece->stack ||
         hr_outline_get_entry (self->outline, last)->kind == HR_ENTRY_REPEATS)
    last++;
  return (double) piece->count * stack->count /
         MAX (hr_outline_get_entry (self->outline, last)->count, 1);
}

/* The named children of a group, with the loose ops between them as pieces too. */
static void
list_children (const Cutter *self, guint group, guint stack, GArray *pieces)
{
  for (guint i = group + 1; i < hr_outline_get_entry (self->outline, group)->end;
       i = hr_outline_get_entry (self->outline, i)->end)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, i);
      Piece *last = pieces->len > 0 ? PIECE (pieces, pieces->len - 1) : NULL;
      Piece piece = { entry->first, entry->count, HR_NONE, NULL, NULL, stack };
      gboolean is_named =
          entry->kind == HR_ENTRY_MODULE || (entry->kind == HR_ENTRY_REPEATS && stack == HR_NONE &&
                                             entry->count >= LEAST_STACK_SHARE * self->n_ops &&
                                             find_last_repeat (self, i) != HR_NONE);

      if (entry->count == 0)
        continue;
      if (!is_named && (entry->kind == HR_ENTRY_PART || entry->kind == HR_ENTRY_REPEATS))
        {
          list_children (self, i, stack, pieces);
          continue;
        }
      if (is_named)
        piece = get_piece (self, i, stack);
      else if (entry->kind == HR_ENTRY_OP && count_costly (self, entry->first, 1) > 0)
        piece.label = entry->caption;
      if (is_named || last == NULL || last->entry != HR_NONE ||
          (piece.label != NULL && last->label != NULL))
        g_array_append_val (pieces, piece);
      else
        {
          last->count += piece.count;
          last->label = last->label != NULL ? last->label : piece.label;
        }
    }
}

/* Joins a piece and the next. The name of one that does far less gives way. */
static void
join (const Cutter *self, GArray *pieces, guint index)
{
  Piece *a = PIECE (pieces, index), *b = a + 1;
  gboolean a_works = count_costly (self, a->first, a->count) > 0,
           b_works = count_costly (self, b->first, b->count) > 0;

  if (a_works && b_works && 3 * MIN (a->count, b->count) < MAX (a->count, b->count))
    *a = (Piece){ a->first,
                  a->count,
                  HR_NONE,
                  (a->count > b->count ? a : b)->label,
                  (a->count > b->count ? a : b)->last_label,
                  a->stack };
  else if (a_works && b_works)
    {
      a->last_label = b->last_label != NULL ? b->last_label : b->label;
      a->entry = HR_NONE;
    }
  else if (b_works || (!a_works && (a->label == NULL || (b->label != NULL && b->count > a->count))))
    *a = (Piece){ a->first, a->count, b->entry, b->label, b->last_label, a->stack };
  a->count += b->count;
  g_array_remove_index (pieces, index + 1);
}

/* "layer1.0" to "layer1.2" become "layer1". */
static void
join_namesakes (const Cutter *self, GArray *pieces)
{
  for (guint i = 0; i + 1 < pieces->len; i++)
    {
      const char *label = PIECE (pieces, i)->label,
                 *point = label != NULL ? strrchr (label, '.') : NULL;
      guint before = pieces->len;

      while (point != NULL && i + 1 < pieces->len && PIECE (pieces, i + 1)->label != NULL &&
             strncmp (label, PIECE (pieces, i + 1)->label, point + 1 - label) == 0)
        join (self, pieces, i);
      if (pieces->len < before)
        *PIECE (pieces, i) = (Piece){ PIECE (pieces, i)->first,
                                      PIECE (pieces, i)->count,
                                      HR_NONE,
                                      hr_pool_strndup (self->pool, label, point - label),
                                      NULL,
                                      PIECE (pieces, i)->stack };
    }
}

/* Pieces that do little join a neighbour, and then the smallest pairs do, down to @most. */
static void
tidy (const Cutter *self, GArray *pieces, guint most)
{
  for (;;)
    {
      guint best = HR_NONE;
      double least = G_MAXDOUBLE;

      for (guint i = 0; i + 1 < pieces->len; i++)
        {
          const Piece *a = PIECE (pieces, i), *b = a + 1;
          gboolean is_idle = count_costly (self, a->first, a->count) == 0 ||
                             ((i + 2 == pieces->len || b[1].stack != b->stack) &&
                              count_costly (self, b->first, b->count) == 0);
          double cost = is_idle ? 0 : weigh (self, a) + weigh (self, b);

          if (a->stack == b->stack && cost < least && (is_idle || pieces->len > most))
            {
              best = i;
              least = cost;
            }
        }
      if (best == HR_NONE)
        return;
      join (self, pieces, best);
    }
}

/* Where the pictures change size, or else at the narrowest place. 0 if there is no such place, or
 * none that is a waist and the cut is not @needed. */
static guint
find_waist (const Cutter *self, const Piece *piece, gboolean needed, gboolean *parts_levels)
{
  guint best = 0, end = piece->first + piece->count;
  double least = G_MAXDOUBLE;

  *parts_levels = FALSE;
  for (guint i = piece->first + 1; i < end; i++)
    {
      gboolean both_work =
          self->costly[i] > self->costly[piece->first] && self->costly[end] > self->costly[i];
      gboolean changes;
      double cost;

      changes = both_work && self->areas[i] != self->areas[i - 1] && self->areas[i] != 0 &&
                self->costly[i] - self->costly[piece->first] > 1 &&
                self->costly[end] - self->costly[i] > 1;
      cost = (changes ? 0 : 1 + self->widths[i]) + (both_work ? 0 : 100) +
             ABS (2.0 * (i - piece->first) / piece->count - 1) / 2;
      if (cost < least && (needed || changes || (both_work && self->widths[i] <= 1)))
        {
          best = i;
          least = cost;
          *parts_levels = changes;
        }
    }
  return best;
}

/* Replaces a piece by its parts, if it should be. */
static gboolean
open_piece (const Cutter *self, GArray *pieces, guint index)
{
  g_autoptr (GArray) parts = g_array_new (FALSE, FALSE, sizeof (Piece));
  Piece piece = *PIECE (pieces, index);
  gboolean needed =
      pieces->len<MIN_BLOCKS, is_large = weigh (self, &piece)> MOST_SHARE * self->n_ops,
           parts_levels;
  guint waist;

  /* Of a repeat, only its own parts are told apart. */
  if (piece.entry != HR_NONE &&
      (needed || (is_large && (piece.stack == HR_NONE || piece.label == NULL))))
    list_children (self, piece.entry, piece.stack, parts);
  tidy (self, parts, G_MAXUINT);
  if (parts->len > MAX_BLOCKS + 1 && piece.stack == HR_NONE)
    join_namesakes (self, parts);
  tidy (self, parts, MAX_BLOCKS + 1 - pieces->len);
  if (parts->len == 1 && PIECE (parts, 0)->entry == HR_NONE)
    g_array_set_size (parts, 0);
  if (parts->len > 0)
    {
      /* The piece may hold idle neighbours of its group. */
      const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, piece.entry);
      Piece before = { piece.first, entry->first - piece.first, HR_NONE, .stack = piece.stack },
            after = { entry->first + entry->count,
                      piece.first + piece.count - entry->first - entry->count, HR_NONE,
                      .stack = piece.stack };

      g_array_prepend_vals (parts, &before, before.count > 0);
      g_array_append_vals (parts, &after, after.count > 0);
      tidy (self, parts, G_MAXUINT);
    }
  else if ((waist = find_waist (self, &piece, needed, &parts_levels)) != 0 &&
           (needed || (piece.label == NULL && (parts_levels || is_large))))
    g_array_append_vals (
        parts,
        (Piece[]){ { piece.first, waist - piece.first, HR_NONE, .stack = piece.stack },
                   { waist, piece.first + piece.count - waist, HR_NONE, .stack = piece.stack } },
        2);
  if (parts->len > 0)
    g_array_insert_vals (g_array_remove_index (pieces, index), index, parts->data, parts->len);
  return parts->len > 0;
}

/* A path ends at its first number. A block that goes on into later modules of a list gets their
 * range: "upsample.3–4". */
static char *
dup_label (const Cutter *self, const Piece *piece)
{
  const char *module =
      hr_graph_get_node (self->snapshot->graph, self->order[piece->first + piece->count - 1])
          ->module;
  gsize stem = strcspn (piece->label, "0123456789"),
        length = stem + strspn (piece->label + stem, "0123456789");
  gboolean is_item = stem > 0 && stem < length && piece->label[stem - 1] == '.';

  if (piece->last_label != NULL || !is_item)
    return g_strjoin (" … ", piece->label, piece->last_label, NULL);
  if (piece->stack == HR_NONE && strncmp (module, piece->label, stem) == 0 &&
      strncmp (module, piece->label, length) != 0)
    return g_strdup_printf ("%.*s–%.*s", (int) length, piece->label,
                            (int) strspn (module + stem, "0123456789"), module + stem);
  return g_strndup (piece->label, length);
}

/* The place in @repeat that is like @place in @model: as far before the same costly op. Their cheap
 * ops differ, since the first repeat often has some that the others share. */
static guint
find_like_place (const Cutter *self, const HrOutlineEntry *model, guint place,
                 const HrOutlineEntry *repeat)
{
  guint n_before = count_costly (self, model->first, place - model->first), like = repeat->first,
        lead = 0;

  if (place == model->first || place == model->first + model->count)
    return repeat->first + (place == model->first ? 0 : repeat->count);
  while (place + lead < model->first + model->count && count_costly (self, place + lead, 1) == 0)
    lead++;
  while (like < repeat->first + repeat->count &&
         count_costly (self, repeat->first, like + 1 - repeat->first) <= n_before)
    like++;
  for (; lead > 0 && like > repeat->first && count_costly (self, like - 1, 1) == 0; lead--)
    like--;
  return like;
}

static void
add_block (const Cutter *self, const Piece *piece, GArray *blocks)
{
  g_autoptr (GArray) repeats = g_array_new (FALSE, FALSE, sizeof (guint));
  HrOverviewBlock block = { .repeats = 1,
                            .n_first = piece->count,
                            .nodes = g_array_new (FALSE, FALSE, sizeof (guint)) };
  const char *work = hr_nodes_name_work (self->snapshot, self->order + piece->first, piece->count);
  const HrOutlineEntry *model = NULL;

  if (piece->stack == HR_NONE)
    g_array_append_vals (block.nodes, self->order + piece->first, piece->count);
  else
    {
      const HrOutlineEntry *stack = hr_outline_get_entry (self->outline, piece->stack);

      list_repeats (self->outline, piece->stack, repeats);
      model =
          hr_outline_get_entry (self->outline, g_array_index (repeats, guint, repeats->len - 1));
      block.repeats = repeats->len;
      block.stack = g_strdup (stack->caption != NULL ? stack->caption : stack->label);
    }
  for (guint i = 0; i < repeats->len; i++)
    {
      const HrOutlineEntry *repeat =
          hr_outline_get_entry (self->outline, g_array_index (repeats, guint, i));
      guint start = find_like_place (self, model, piece->first, repeat),
            end = find_like_place (self, model, piece->first + piece->count, repeat);

      g_array_append_vals (block.nodes, self->order + start, end - start);
      block.n_first = i == 0 ? end - start : block.n_first;
    }
  if (piece->label == NULL ||
      (piece->entry == HR_NONE && piece->stack != HR_NONE && g_str_equal (work, _ ("attention"))) ||
      g_str_equal (work, _ ("embeddings")))
    block.label = g_strdup (work);
  else
    block.label = dup_label (self, piece);
  g_array_append_val (blocks, block);
}

void
hr_overview_find_blocks (const HrFigures *figures, GArray *blocks)
{
  guint n_ops;
  const guint *order = hr_outline_get_nodes (figures->outline, 0, &n_ops);
  g_autofree guint *widths = g_new0 (guint, n_ops + 2), *costly = g_new0 (guint, n_ops + 2);
  g_autofree gint64 *areas = g_new0 (gint64, n_ops + 1);
  g_autoptr (GArray) pieces = g_array_new (FALSE, FALSE, sizeof (Piece));
  g_autoptr (HrPool) pool = hr_pool_new ();
  Cutter self = { figures->snapshot, figures->outline, order, n_ops, widths, costly, areas, pool };

  survey (&self);
  g_array_append_vals (pieces, &(Piece){ 0, n_ops, 0, .stack = HR_NONE }, n_ops > 0);
  while (pieces->len < MAX_BLOCKS)
    {
      guint largest = HR_NONE;

      for (guint i = 0; i < pieces->len; i++)
        if (!PIECE (pieces, i)->is_final &&
            (largest == HR_NONE ||
             weigh (&self, PIECE (pieces, i)) > weigh (&self, PIECE (pieces, largest))))
          largest = i;
      if (largest == HR_NONE)
        break;
      if (!open_piece (&self, pieces, largest))
        PIECE (pieces, largest)->is_final = TRUE;
    }
  if (pieces->len > MIN_BLOCKS + 1)
    tidy (&self, pieces, G_MAXUINT);
  for (guint i = 0; i < pieces->len; i++)
    add_block (&self, PIECE (pieces, i), blocks);
}
