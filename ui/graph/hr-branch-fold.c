/* Folds repeated blocks, named or not, and divides groups that are too large to read. */
#include "engine/base/hr-error.h"
#include "engine/rules/hr-op.h"
#include "ui/graph/hr-branch.h"

#include <string.h>

#define MAX_CHILDREN 60
#define PART_CHILDREN 24 /* what a divided group's parts aim for */
#define MIN_BLOCK 3      /* ops in a block that has no name */
#define MIN_LOOSE 10     /* ops in a row, among the main blocks, that make a group */
#define N_PERIODS 12     /* how many likely block lengths are tried */

typedef struct
{
  HrGrower *grower;
  guint *crossing; /* by place in the order: how many earlier ops are read from there on */
} Folder;

#define CHILDREN(branch) ((HrBranch **) (branch)->children->pdata)
#define format_label(self, ...)                                                                    \
  ((const char *) hr_pool_adopt ((self)->grower->pool, g_strdup_printf (__VA_ARGS__), g_free))

static guint *
count_crossing (const HrGrower *grower)
{
  g_autofree guint *last_read = g_new0 (guint, hr_graph_get_n_nodes (grower->graph) + 1);
  guint *crossing = g_new0 (guint, grower->n_nodes + 2);

  for (guint i = 0; i < grower->n_nodes; i++)
    {
      const HrNode *node = hr_graph_get_node (grower->graph, grower->order[i]);

      last_read[node->id] = i;
      for (guint k = 0; k < node->n_inputs; k++)
        {
          guint source = hr_grower_get_source (grower, node, k);

          if (source != HR_NONE)
            last_read[source] = i;
        }
    }
  for (guint i = 0; i < grower->n_nodes; i++)
    {
      crossing[i + 1]++;
      crossing[last_read[grower->order[i]] + 1]--;
    }
  for (guint i = 0; i < grower->n_nodes; i++)
    crossing[i + 1] += crossing[i];
  return crossing;
}

/* Equal for alike branches. It follows the costly ops where there are any, since the first of some
 * repeats often has a few cheap ops that the others share. */
static guint
get_signature (const Folder *self, const HrBranch *branch)
{
  guint all = 1, costly = 1;

  for (guint i = 0; i < branch->count; i++)
    {
      const HrNode *node =
          hr_graph_get_node (self->grower->graph, self->grower->order[branch->first + i]);
      guint hash = g_str_hash (node->op_type);

      all = all * 16777619 + hash;
      if (node->def->op_class >= HR_OP_CLASS_SOFTMAX && node->role == HR_NODE_DATA)
        costly = costly * 16777619 + hash;
    }
  return costly != 1 ? costly : all;
}

static gsize
get_stem_length (const char *label)
{
  gsize length = strlen (label);

  while (length > 0 && g_ascii_isdigit (label[length - 1]))
    length--;
  return length;
}

/* The child in [@low, @high] before which the fewest tensors cross; of equals, nearest @ideal. */
static guint
find_cut (const Folder *self, HrBranch *const *children, guint low, guint high, guint ideal)
{
  guint best = ideal;

  for (guint i = low; i <= high; i++)
    {
      guint cost = self->crossing[children[i]->first],
            least = self->crossing[children[best]->first];

      if (cost < least || (cost == least && ABS ((int) (i - ideal)) < ABS ((int) (best - ideal))))
        best = i;
    }
  return best;
}

static const char *
label_range (Folder *self, const HrBranch *first, const HrBranch *last)
{
  gsize stem = get_stem_length (first->label);

  if (first->kind == HR_ENTRY_OP || last->kind == HR_ENTRY_OP || first->label[stem] == '\0' ||
      stem != get_stem_length (last->label) || strncmp (first->label, last->label, stem) != 0)
    return format_label (self, _ ("ops %u–%u"), first->first + 1, last->first + last->count);
  return format_label (self, "%s … %s", first->label, last->label + stem);
}

/* Cuts where few tensors cross. */
static void
divide (Folder *self, HrBranch *group)
{
  guint count = group->children->len, start = 0;
  guint n_parts = MIN ((count + PART_CHILDREN - 1) / PART_CHILDREN, PART_CHILDREN);
  g_autofree HrBranch **children = NULL;

  if (count <= MAX_CHILDREN)
    return;
  children = (HrBranch **) g_ptr_array_steal (group->children, NULL);
  for (guint i = 1; i <= n_parts; i++)
    {
      guint ideal = (guint64) count * i / n_parts, slack = count / n_parts / 3;
      guint end =
          i == n_parts ? count : find_cut (self, children, ideal - slack, ideal + slack, ideal);
      HrBranch *part = hr_branch_new_group (self->grower, HR_ENTRY_PART,
                                            label_range (self, children[start], children[end - 1]),
                                            children + start, end - start);

      divide (self, part);
      g_ptr_array_add (group->children, part);
      start = end;
    }
}

/* "layer ×12", which opens to "layer.0" and "layer.1 … 11 ×11". */
static HrBranch *
fold_blocks (Folder *self, HrBranch *const *blocks, guint count)
{
  gsize stem = get_stem_length (blocks[0]->label);
  HrBranch *halves[2] = { blocks[0] };
  g_autofree char *name = NULL;

  while (stem > 0 && strchr ("._- ", blocks[0]->label[stem - 1]) != NULL)
    stem--;
  name = stem > 0 ? g_strndup (blocks[0]->label, stem) : g_strdup (_ ("block"));
  if (count < 4)
    return hr_branch_new_group (self->grower, HR_ENTRY_REPEATS,
                                format_label (self, "%s ×%u", name, count), blocks, count);
  halves[1] = hr_branch_new_group (
      self->grower, HR_ENTRY_REPEATS,
      format_label (self, "%s ×%u", label_range (self, blocks[1], blocks[count - 1]), count - 1),
      blocks + 1, count - 1);
  divide (self, halves[1]);
  return hr_branch_new_group (self->grower, HR_ENTRY_REPEATS,
                              format_label (self, "%s ×%u", name, count), halves, 2);
}

static gboolean
is_repeat (const Folder *self, const HrBranch *a, const HrBranch *b)
{
  gsize stem = get_stem_length (a->label);

  return a->kind == HR_ENTRY_MODULE && b->kind == HR_ENTRY_MODULE && a->label[stem] != '\0' &&
         stem == get_stem_length (b->label) && strncmp (a->label, b->label, stem) == 0 &&
         !g_str_equal (a->label, b->label) &&
         MAX (a->count, b->count) <= MIN (a->count, b->count) * 3 / 2 &&
         get_signature (self, a) == get_signature (self, b);
}

static void
fold_named (Folder *self, HrBranch *group)
{
  gsize count;
  g_autofree HrBranch **children = (HrBranch **) g_ptr_array_steal (group->children, &count);

  for (guint start = 0, end; start < count; start = end)
    {
      for (end = start + 1; end < count && is_repeat (self, children[end - 1], children[end]);)
        end++;
      g_ptr_array_add (group->children, end - start > 1
                                            ? fold_blocks (self, children + start, end - start)
                                            : children[start]);
    }
}

/* The end of the stretch from @start that repeats every @period. Less than two periods from @start
 * if there is none. */
static guint
follow_period (const guint *signs, guint count, guint start, guint period)
{
  guint end = start + period;

  while (end < count && signs[end] == signs[end - period])
    end++;
  return end;
}

/* How many children lie in whole repeats, the first of each row aside. */
static guint
score_period (const guint *signs, guint count, guint period)
{
  guint score = 0;

  for (guint start = 0, end; start + 2 * period <= count; start = end - period + 1)
    {
      end = follow_period (signs, count, start, period);
      score += ((end - start) / period - 1) * period;
    }
  return score;
}

/* Tries the commonest distances between equal runs of a few children. 0 if nothing repeats. */
static guint
find_period (const guint *signs, guint count)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  g_autofree guint *votes = g_new0 (guint, count + 1);
  guint best = 0, best_score = count / 8;

  for (guint i = 0; i + 5 <= count; i++)
    {
      guint hash = 0, previous;

      for (guint k = 0; k < 5; k++)
        hash = hash * 16777619 + signs[i + k];
      previous = GPOINTER_TO_UINT (g_hash_table_lookup (seen, GUINT_TO_POINTER (hash)));
      if (previous != 0)
        votes[i + 1 - previous]++;
      g_hash_table_insert (seen, GUINT_TO_POINTER (hash), GUINT_TO_POINTER (i + 1));
    }
  for (guint round = 0; round < N_PERIODS; round++)
    {
      guint period = 0, score;

      for (guint i = MIN_BLOCK; i <= count / 2; i++)
        if (votes[i] > votes[period])
          period = i;
      if (period == 0)
        break;
      votes[period] = 0;
      score = score_period (signs, count, period);
      if (score > best_score)
        {
          best = period;
          best_score = score;
        }
    }
  return best;
}

static void group_unnamed (Folder *self, HrBranch *group, guint limit);

static HrBranch *
fold_period (Folder *self, HrBranch *const *children, guint period, guint n_blocks)
{
  g_autofree HrBranch **blocks = g_new0 (HrBranch *, n_blocks);

  for (guint i = 0; i < n_blocks; i++)
    {
      blocks[i] = hr_branch_new_group (self->grower, HR_ENTRY_PART,
                                       format_label (self, "%s.%u", _ ("block"), i),
                                       children + (gsize) i * period, period);
      group_unnamed (self, blocks[i], MAX_CHILDREN);
    }
  return fold_blocks (self, blocks, n_blocks);
}

/* Folds every row of repeats of one length. FALSE if there is none. */
static gboolean
fold_unnamed (Folder *self, HrBranch *group)
{
  guint count = group->children->len, done = 0, period;
  g_autofree guint *signs = g_new0 (guint, count + 1);
  g_autofree HrBranch **children = NULL;

  for (guint i = 0; i < count; i++)
    signs[i] = get_signature (self, CHILDREN (group)[i]);
  period = find_period (signs, count);
  if (period == 0)
    return FALSE;
  children = (HrBranch **) g_ptr_array_steal (group->children, NULL);
  for (guint start = 0; start + 2 * period <= count;)
    {
      guint end = follow_period (signs, count, start, period), n_blocks = (end - start) / period;

      if (n_blocks < 2)
        {
          start = end - period + 1;
          continue;
        }
      /* Of the starts that give as many blocks, the one where blocks meet most narrowly. */
      start =
          find_cut (self, children, start + period, end - (n_blocks - 1) * period, start + period) -
          period;
      while (done < start)
        g_ptr_array_add (group->children, children[done++]);
      g_ptr_array_add (group->children, fold_period (self, children + start, period, n_blocks));
      done = start += n_blocks * period;
    }
  while (done < count)
    g_ptr_array_add (group->children, children[done++]);
  return TRUE;
}

static void
group_unnamed (Folder *self, HrBranch *group, guint limit)
{
  while (group->children->len > limit && fold_unnamed (self, group))
    continue;
  divide (self, group);
}

/* Among a model's main blocks, a long row of single ops, such as builds a mask, is a side issue. */
static void
fold_loose (Folder *self, HrBranch *group)
{
  gsize count;
  g_autofree HrBranch **children = (HrBranch **) g_ptr_array_steal (group->children, &count);

  for (guint start = 0, end; start < count; start = end)
    {
      for (end = start;
           end < count && children[end]->kind == HR_ENTRY_OP && children[end]->caption == NULL;)
        end++;
      if (end - start >= MIN_LOOSE && end - start < group->count / 4)
        g_ptr_array_add (group->children, hr_branch_new_group (self->grower, HR_ENTRY_PART,
                                                               label_range (self, children[start],
                                                                            children[end - 1]),
                                                               children + start, end - start));
      else
        for (end = MAX (end, start + 1); start < end; start++)
          g_ptr_array_add (group->children, children[start]);
    }
}

static gboolean
has_child (const HrBranch *group, HrEntryKind kind)
{
  for (guint i = 0; i < group->children->len; i++)
    if (CHILDREN (group)[i]->kind == kind)
      return TRUE;
  return FALSE;
}

static void
fold (Folder *self, HrBranch *group, gboolean is_root)
{
  gboolean has_modules = has_child (group, HR_ENTRY_MODULE);
  HrBranch *only;

  for (guint i = 0; i < group->children->len; i++)
    if (CHILDREN (group)[i]->children != NULL)
      fold (self, CHILDREN (group)[i], FALSE);
  fold_named (self, group);
  group_unnamed (self, group, is_root && !has_modules ? PART_CHILDREN : MAX_CHILDREN);
  if (is_root || has_child (group, HR_ENTRY_REPEATS))
    fold_loose (self, group);

  /* A module of nothing but repeats is their group. */
  only = group->children->len == 1 ? CHILDREN (group)[0] : NULL;
  if (only != NULL && only->kind == HR_ENTRY_REPEATS && !is_root)
    {
      group->caption = only->label;
      group->children = only->children;
    }
}

void
hr_branch_fold (HrGrower *grower, HrBranch *root)
{
  g_autofree guint *crossing = count_crossing (grower);

  fold (&(Folder){ grower, crossing }, root, TRUE);
}
